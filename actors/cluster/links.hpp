#pragma once

#include <map>

#include "actors/cluster/peer_actor.hpp"
#include "actors/ingest/access.hpp"

namespace weir {

/// Owns a node's links. It dials a node when that is first called, keeps the link, and uses one
/// that the other side dialled just as well. It only chooses the link for each call; a `PeerActor`
/// for each link does the work.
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
  ~LinksActor() override;

  void boot(Reply<> done) override;
  [[nodiscard]] Details inspect() const override;

  /// Bytes a second, by the node that they go to.
  [[nodiscard]] std::map<std::string, uint64_t> traffic() const;

  void call(std::string node, std::string method, std::string request, Attempt attempt,
            Reply<std::string> done) override;
  void meet(Address seed, Reply<std::string> done) override;

 private:
  class OpenCall;

  struct Connection {
    [[nodiscard]] Ref<PeerActor> peer() const { return Ref<PeerActor>(process); }
    /// Fails its calls here and now, so that none on a later link can overtake them.
    void close(const Error& cause);

    std::shared_ptr<Process> process;
    std::string place;  ///< For messages.
    std::string node;   ///< Whom it was dialled for, or who has said hello on it.
    std::string seed;
    bool dialled = false;
    std::optional<PeerStatus> status;
    std::vector<std::weak_ptr<OpenCall>> calls;
    std::vector<Reply<std::string>> meetings;  ///< They await the handshake.
  };

  struct FailedDial {
    Error cause;
    Instant retry_at;
  };

  Connection& add(std::shared_ptr<Link> link, Connection connection);
  Connection* connection_to(const std::string& node);
  Result<Connection*> dial(const std::string& node);
  void on_status(uint64_t number, PeerStatus status);
  void drop(uint64_t number, const Error& cause);
  void tick();
  void review_terms();

  Settings settings_;
  std::map<uint64_t, Connection> connections_;
  uint64_t next_number_ = 0;
  std::map<std::string, uint64_t> chosen_;  ///< The connection that each node's calls go on.
  std::map<std::string, FailedDial> failed_dials_;
  PeerTerms terms_;
  Alarm alarm_{*this, [this] { tick(); }};
};

}  // namespace weir
