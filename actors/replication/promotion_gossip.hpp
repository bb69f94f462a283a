#pragma once

#include "actors/cluster/mesh.hpp"

namespace weir {

/// Tells every other node where the streams are that this node merges or mirrors, and hears what
/// they know. So a promotion spreads, and an old primary is fenced, without the broker.
class PromotionGossip final : public Actor {
 public:
  PromotionGossip(Context& context, MeshPtr mesh) : Actor(context), mesh_(std::move(mesh)) {}

  void boot(Reply<> done) override;

 private:
  struct Told {
    std::shared_ptr<const Homes> homes;
    std::string incarnation;
    bool busy = false;
  };

  void spread();

  MeshPtr mesh_;
  std::map<std::string, Told> told_;
  Alarm alarm_{*this, [this] { spread(); }};
};

}  // namespace weir
