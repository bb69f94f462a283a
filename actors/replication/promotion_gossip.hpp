#pragma once

#include "actors/runtime/call_client.hpp"

namespace weir {

/// Tells every other node where the streams are that this node merges or mirrors, and hears what
/// they know. So a promotion spreads, and an old primary is fenced, without the broker.
class PromotionGossip final : public Actor {
 public:
  struct Settings {
    CallClient calls;
    Watched<const Topology> topology;
    Watched<const MeshIdentity> mesh_identity;
    Watched<Homes> homes;
  };

  PromotionGossip(Context& context, Settings settings)
      : Actor(context), settings_(std::move(settings)) {}

  /// The other end: keeps the later of the homes that a node tells of, and answers with all.
  static void serve(const CallServer& server, const Settings& settings);

  void boot(Reply<> done) override;

 private:
  struct Told {
    std::shared_ptr<const Homes> homes;
    std::string incarnation;
    bool busy = false;
  };

  void spread();

  Settings settings_;
  std::map<std::string, Told> told_;
  Alarm alarm_{*this, [this] { spread(); }};
};

}  // namespace weir
