#pragma once

#include <functional>

#include "actors/cluster/peer.hpp"
#include "actors/runtime/call_server.hpp"

namespace weir {

/// How a link stands, once its handshake is done.
struct PeerStatus {
  std::string name;
  std::string id;
  std::string incarnation;
  bool has_tokens = false;
  uint64_t unsent_bytes = 0;
  uint64_t sent_bytes_a_second = 0;

  bool operator==(const PeerStatus&) const = default;
};

/// Runs one link, so that each link's packing and encryption can have a core of its own. It has no
/// path: the links actor starts and stops it, and it counts and pauses as part of that one.
class PeerActor final : public Actor {
 public:
  struct Settings {
    std::shared_ptr<Link> link;
    Hello own;
    bool dialled = false;
    std::string expected;  ///< The node that it was dialled for, if any.
    PeerTerms terms;
    CallServer server;
    /// Gets each change, and last of all the reason why the link has ended.
    std::function<void(Result<PeerStatus>)> report;
  };

  PeerActor(Context& context, Settings settings) : Actor(context), settings_(std::move(settings)) {}

  void boot(Reply<> done) override;

  void call(std::string method, std::string request, Attempt attempt, Reply<std::string> done);
  void set_terms(PeerTerms terms);
  void tick();

 private:
  struct Waiting {
    std::string method;
    std::string request;
    Attempt attempt;
    Reply<std::string> done;
  };

  void serve(const Caller& caller, uint64_t number, const std::string& method,
             std::string_view request);
  Result<> on_message(const std::string& message);
  [[nodiscard]] Result<> check_identity(const Hello& hello) const;
  /// Runs a step unless the link has ended, and reports what comes of it.
  template <class Step>
  void advance(Step step);
  void report_status();

  Settings settings_;
  Peer peer_{settings_.link, settings_.own, std::bind_front(&PeerActor::serve, this),
             settings_.dialled, settings_.terms};
  /// For the handshake or, once the link has ended, for the links actor to fail them.
  std::vector<Waiting> waiting_;
  uint64_t waiting_bytes_ = 0;
  PeerStatus reported_;
  Instant next_tick_;
  bool ended_ = false;
};

}  // namespace weir
