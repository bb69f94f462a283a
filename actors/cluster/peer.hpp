#pragma once

#include <map>

#include "messages/protocols/cluster.hpp"
#include "messages/protocols/link.hpp"

namespace weir {

/// The first message in each direction of a link.
struct Hello {
  /// This release speaks one version. A later one also speaks its predecessor's.
  static constexpr uint32_t version = 1;

  uint32_t oldest_version = version;
  uint32_t newest_version = version;
  std::string name;
  std::string id;
  std::string incarnation;
  std::string release;
  std::string challenge;  ///< Random, on a link without TLS.
  bool asks_proof = false;
};

/// What a node shows and asks on a link without TLS.
struct PeerTerms {
  bool asks_proof = false;
  bool has_tokens = false;  ///< Of its own or the broker's, and not just through a peer.
  /// A peer is proven by knowing any of them.
  std::vector<std::string> secrets;

  bool operator==(const PeerTerms&) const = default;
};

/// The protocol of one link: the handshake, heartbeats, and calls in both directions.
class Peer {
 public:
  static constexpr Duration heartbeat = 500ms;
  /// Beyond this much unsent, calls and answers are refused as retryable.
  static constexpr uint64_t most_unsent_bytes = 16 * mib;

  /// Runs a call from the peer. Its answer must come back through `answer`, under `number`.
  using Server = std::function<void(const Caller& caller, uint64_t number,
                                    const std::string& method, std::string_view request)>;

  Peer(std::shared_ptr<Link> link, Hello own, Server server, bool dialled = false,
       PeerTerms terms = {});
  ~Peer();

  /// Null until the handshake is done.
  [[nodiscard]] const Hello* hello() const { return greeted_ ? &hello_.value() : nullptr; }
  /// Whether the handshake has stopped at the proof that the peer asks for.
  [[nodiscard]] bool awaits_verdict() const { return !greeted_ && hello_ && hello_->asks_proof; }
  /// Whether it is a proven peer on this machine that has tokens.
  [[nodiscard]] bool has_tokens() const { return proven_ && proof_.has_tokens; }
  [[nodiscard]] uint64_t unsent_bytes() const { return link_->unsent_bytes(); }
  /// Over the last few heartbeats.
  [[nodiscard]] uint64_t sent_bytes_a_second() const { return sent_bytes_a_second_; }

  /// Only after the handshake.
  void call(const std::string& method, std::string request, const Attempt& attempt,
            Reply<std::string> done);
  void answer(uint64_t number, Result<std::string> outcome);

  /// After an error from any of these three, the link is of no more use.
  Result<> set_terms(PeerTerms terms);
  Result<> on_message(std::string_view message);
  /// To be called once a heartbeat. Silence is counted in these calls, and not in time, so a node
  /// that was frozen itself does not blame its peers.
  Result<> tick();

 private:
  struct Frame;

  /// The dialler's comes first, so a stranger who dials gets nothing to guess a token from.
  struct Proof {
    bool has_tokens = false;
    std::vector<std::string> signatures;  ///< One with each secret.

    friend auto fields(Proof& it) { return std::tie(it.has_tokens, it.signatures); }
  };

  struct Outgoing {
    Attempt attempt;
    uint64_t calls = 0;
    bool end_sent = false;
  };

  struct Incoming {
    Attempt attempt;
    uint64_t calls = 0;
    bool ended = false;  ///< The caller will send no more under it.
  };

  struct Pending {
    uint64_t attempt = 0;
    Reply<std::string> done;
  };

  Result<> on_hello(std::string_view message);
  Result<> on_proof(std::string_view body);
  [[nodiscard]] bool exchanges_proof() const;
  [[nodiscard]] std::string signature(const std::string& secret, bool by_dialler) const;
  void send_proof();
  Result<> check_proof();
  void on_answer(Frame frame);
  void end_if_abandoned(uint64_t number, Outgoing& outgoing);
  void send(const Frame& frame);

  std::shared_ptr<Link> link_;
  Server server_;
  Hello own_;
  bool dialled_;
  PeerTerms terms_;
  std::optional<Hello> hello_;
  Proof proof_;
  bool proven_ = false;
  bool greeted_ = false;
  uint64_t received_bytes_ = 0;
  unsigned silent_ticks_ = 0;
  bool sent_since_tick_ = false;
  uint64_t bytes_since_tick_ = 0;
  uint64_t sent_bytes_a_second_ = 0;

  uint64_t next_number_ = 1;
  std::map<uint64_t, Pending> pending_;
  std::map<const void*, uint64_t> attempt_numbers_;
  std::map<uint64_t, Outgoing> outgoing_;

  std::map<uint64_t, uint64_t> serving_;  ///< Each call's attempt.
  std::map<uint64_t, Incoming> incoming_;
};

inline auto fields(Hello& it) {
  return std::tie(it.oldest_version, it.newest_version, it.name, it.id, it.incarnation, it.release,
                  it.challenge, it.asks_proof);
}

}  // namespace weir
