#include "actors/replication/promotion_gossip.hpp"

#include "actors/cluster/bus_replica.hpp"

namespace weir {

void PromotionGossip::serve(const CallServer& server, const Settings& settings) {
  server.serve(
      calls::share_homes,
      [self = settings.calls.self(), identity = settings.mesh_identity, homes = settings.homes](
          const Caller&, Reply<BusEvents> done, const std::string& mesh, const BusEvents& theirs) {
        if (mesh != identity.get()->broker.mesh)
          return done(fail(Code::unavailable, self + " has not joined that mesh"));
        learn_homes(homes, theirs);
        done(events_of(*homes.get()));
      });
}

void PromotionGossip::boot(Reply<> done) {
  track(*this, &PromotionGossip::spread, settings_.homes, settings_.topology);
  done({});
}

void PromotionGossip::spread() {
  const auto homes = settings_.homes.get();
  const auto topology = settings_.topology.get();
  // Until there has been a promotion the broker knows best, and only a stream's own nodes need to
  // make sure of that. Whoever hears of one tells those nodes, as the successor may have crashed
  // since.
  const auto concerns = [&](const std::string& node) {
    return std::ranges::any_of(*homes, [&](const auto& entry) {
      const Home& home = entry.second;
      const auto listed = topology->homes.find(entry.first);
      const bool news = listed == topology->homes.end() || listed->second.epoch < home.epoch;
      return home.is_at(settings_.calls.self()) ? home.is_at(node) || news
                                                : home.is_at(node) && news;
    });
  };
  std::erase_if(told_, [&](const auto& entry) {
    return !entry.second.busy && topology->find(entry.first) == nullptr;
  });
  for (const Member* node : topology->nodes()) {
    if (node->name == settings_.calls.self() || !concerns(node->name)) continue;
    Told& told = told_[node->name];
    if (told.busy || (told.homes == homes && told.incarnation == node->incarnation)) continue;
    told = {homes, node->incarnation, true};
    settings_.calls.call(
        node->name, calls::share_homes, {},
        reply<BusEvents>([this, name = node->name](const Result<BusEvents>& theirs) {
          told_[name].busy = false;
          if (theirs) learn_homes(settings_.homes, *theirs);
          if (!theirs) told_[name].homes = nullptr;
          alarm_.ring_by(now() + (theirs ? 0s : 1s));
        }),
        settings_.mesh_identity.get()->broker.mesh, events_of(*homes));
  }
}

}  // namespace weir
