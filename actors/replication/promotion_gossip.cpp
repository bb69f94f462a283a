#include "actors/replication/promotion_gossip.hpp"

#include "messages/base/text.hpp"

namespace weir {

void PromotionGossip::boot(Reply<> done) {
  mesh_->homes.follow(*this, [this] { spread(); });
  mesh_->topology.follow(*this, [this] { spread(); });
  spread();
  done({});
}

void PromotionGossip::spread() {
  const auto homes = mesh_->homes.get();
  const auto topology = mesh_->topology.get();
  // Until there has been a promotion the broker knows best, and only a stream's own nodes need to
  // make sure of that. Whoever hears of one tells those nodes, as the heir may have crashed since.
  const auto concerns = [&](const std::string& node) {
    return std::any_of(homes->begin(), homes->end(), [&](const auto& entry) {
      const auto serves = [&](const std::string& name) {
        return entry.second.primary == name || contains(entry.second.mirrors, name);
      };
      const auto listed = topology->homes.find(entry.first);
      const bool news =
          listed == topology->homes.end() || listed->second.epoch < entry.second.epoch;
      return serves(mesh_->name()) ? serves(node) || news : serves(node) && news;
    });
  };
  std::erase_if(told_, [&](const auto& entry) {
    return !entry.second.busy && topology->find(entry.first) == nullptr;
  });
  for (const Member* node : topology->nodes()) {
    if (node->name == mesh_->name() || !concerns(node->name)) continue;
    Told& told = told_[node->name];
    if (told.busy || (told.homes == homes && told.incarnation == node->incarnation)) continue;
    told = {homes, node->incarnation, true};
    mesh_->call(node->name, calls::share_homes, {},
                reply<BusEvents>([this, name = node->name](const Result<BusEvents>& theirs) {
                  told_[name].busy = false;
                  if (theirs) mesh_->learn_homes(*theirs);
                  if (!theirs) told_[name].homes = nullptr;
                  alarm_.ring_by(now() + (theirs ? 0s : 1s));
                }),
                mesh_->mesh_identity.get()->broker.mesh, mesh_->home_events());
  }
}

}  // namespace weir
