#pragma once

#include <set>

#include "actors/cluster/peer.hpp"
#include "actors/ingest/access.hpp"
#include "actors/runtime/call_server.hpp"

namespace weir {

/// Owns a node's links. It dials a node when that is first called, keeps the link, and uses one
/// that the other side dialled just as well.
class LinksActor final : public Actor, public protocol::Links {
 public:
  struct Settings {
    Profile self;
    Network* network = nullptr;
    CallServer server;
    std::shared_ptr<Access> access;
    Watched<const Topology> topology;
    Watched<const Tenants> tenants;
    Watched<const MeshIdentity> mesh_identity;
    Watched<const BrokerContact> broker;
  };

  LinksActor(Context& context, Settings settings)
      : Actor(context), settings_(std::move(settings)) {}

  void boot(Reply<> done) override;
  [[nodiscard]] Details inspect() const override;

  /// Bytes a second, by the node that they go to.
  [[nodiscard]] std::map<std::string, uint64_t> traffic() const;

  void call(std::string node, std::string method, std::string request, Attempt attempt,
            Reply<std::string> done) override;
  void meet(Address seed, Reply<std::string> done) override;

 private:
  struct Waiting {
    std::string method;
    std::string request;
    Attempt attempt;
    Reply<std::string> done;
  };

  struct Line {
    std::unique_ptr<Peer> peer;
    std::string place;  ///< For messages.
    std::string node;   ///< Whom it was dialled for, or who has said hello on it.
    std::string seed;
    bool dialled = false;
    bool has_tokens = false;

    /// What awaits the handshake.
    std::vector<Waiting> waiting;
    uint64_t waiting_bytes = 0;
    std::vector<Reply<std::string>> meetings;
  };

  struct Setback {
    Error cause;
    Instant until;
  };

  Line& add(std::shared_ptr<Link> link, std::string place, bool dialled);
  Line* line_to(const std::string& node);
  Result<Line*> dial(const std::string& node);
  void on_message(uint64_t number, const std::string& message);
  Result<> on_hello(Line& line);
  void drop(uint64_t number, const Error& cause);
  void tick();
  void review_terms();

  Settings settings_;
  std::map<uint64_t, Line> lines_;
  uint64_t next_number_ = 0;
  std::map<std::string, uint64_t> chosen_;  ///< The line that each node's calls go on.
  std::map<std::string, Setback> setbacks_;
  PeerTerms terms_;
  Alarm alarm_{*this, [this] { tick(); }};
};

}  // namespace weir
