#pragma once

#include <map>

#include "actors/cluster/mesh.hpp"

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
};

/// The protocol of one link: the handshake, heartbeats, and calls in both directions.
class Peer {
 public:
  static constexpr Duration heartbeat = 500ms;
  /// Beyond this much unsent, calls and answers are refused as retryable.
  static constexpr uint64_t most_unsent_bytes = 16 * mib;

  /// Runs a call from the peer. Its answer must come back through `answer`, under `number`.
  using Server = std::function<void(const Mesh::Caller& caller, uint64_t number,
                                    const std::string& method, std::string_view request)>;

  Peer(std::shared_ptr<Link> link, const Hello& own, Server server);
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  ~Peer();

  /// Null until the handshake is done.
  [[nodiscard]] const Hello* hello() const { return hello_ ? &*hello_ : nullptr; }
  [[nodiscard]] uint64_t unsent_bytes() const { return link_->unsent_bytes(); }
  /// Over the last few heartbeats.
  [[nodiscard]] uint64_t sent_bytes_a_second() const { return sent_bytes_a_second_; }

  /// Only after the handshake.
  void call(const std::string& method, std::string request, const Attempt& attempt,
            Reply<std::string> done);
  void answer(uint64_t number, Result<std::string> outcome);

  /// After an error from either, the link is of no more use.
  Result<> on_message(std::string_view message);
  /// To be called once a heartbeat. Silence is counted in these calls, and not in time, so a node
  /// that was frozen itself does not blame its peers.
  Result<> tick();

  /// Fails every call that awaits its answer.
  void close(const Error& cause);

 private:
  struct Frame;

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
  void on_answer(Frame frame);
  void end_if_abandoned(uint64_t number, Outgoing& outgoing);
  void send(const Frame& frame);

  std::shared_ptr<Link> link_;
  Server server_;
  std::optional<Hello> hello_;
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
  return std::tie(it.oldest_version, it.newest_version, it.name, it.id, it.incarnation, it.release);
}

}  // namespace weir
