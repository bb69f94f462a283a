#pragma once

#include <set>

#include "actors/runtime/call_client.hpp"
#include "messages/protocols/node_host.hpp"

namespace weir {

/// Whether a node has the broker's actors: a mirror has them too, for when it is promoted.
inline bool may_be_broker(const Profile& node) {
  return node.has_role("broker") || node.has_role("mirror");
}

/// Finds the broker, by asking the `--join` addresses whenever there is none that answers. On a
/// node with the broker's role it makes sure that there is no other, and then becomes the broker.
class BrokerLocator final : public Actor, public protocol::BrokerLocator {
 public:
  struct Settings {
    Profile self;
    std::vector<Address> seeds;
    CallClient calls;
    Ref<protocol::Links> links;
    NodeHost* host = nullptr;
    Watched<const Topology> topology;
    Watched<const bool> broker_live;
    Watched<BrokerContact> broker;
    Watched<MeshIdentity> mesh_identity;
  };

  BrokerLocator(Context& context, Settings settings)
      : Actor(context), settings_(std::move(settings)) {}

  void boot(Reply<> done) override;
  [[nodiscard]] Details inspect() const override;
  void gossip(BrokerGossip theirs, Reply<BrokerGossip> done) override;
  void promote(Reply<> done) override;

 private:
  void probe_peers();
  /// One at a time for each `key`, so that an address that never answers holds up only itself.
  void ask(const std::string& key, std::optional<Address> seed);
  void on_gossip(const BrokerGossip& theirs, bool by_seed);
  void become_broker();
  [[nodiscard]] BrokerGossip own_gossip(bool to_seed) const;

  [[nodiscard]] bool is_broker() const {
    return settings_.broker.get()->name == settings_.self.name;
  }
  [[nodiscard]] bool is_broker_live() const { return *settings_.broker_live.get(); }

  Settings settings_;
  /// By its flags, or because it was promoted.
  bool has_role_ =
      settings_.self.has_role("broker") ||
      (may_be_broker(settings_.self) &&
       (is_broker() || (settings_.mesh_identity.get()->broker.id == settings_.self.id &&
                        settings_.mesh_identity.get()->broker.term > 0)));
  bool refused_ = false;
  std::set<std::string> told_;  ///< The nodes that have heard of this broker from itself.
  std::set<std::string> asking_;
  std::map<std::string, std::string> seeds_said_;
};

}  // namespace weir
