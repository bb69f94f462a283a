#include "actors/cluster/broker_locator.hpp"

#include <fmt/core.h>

#include "messages/base/crypto.hpp"
#include "messages/base/log.hpp"
#include "messages/base/text.hpp"

namespace weir {
namespace {

constexpr Duration search_interval = 250ms;
constexpr Duration patrol_interval = 1s;

}  // namespace

bool must_yield(const BrokerContact& own, const BrokerContact& rival) {
  if (own.mesh == rival.mesh && own.term != rival.term) return own.term < rival.term;
  if (own.joins != rival.joins) return own.joins;
  return std::tie(own.since, own.name) > std::tie(rival.since, rival.name);
}

void BrokerLocator::boot(Reply<> done) {
  if (has_role_ && mesh_->setup().seeds.empty() && !mesh_->leads()) take_office();
  go_round();
  done({});
}

Details BrokerLocator::inspect() const {
  const auto broker = mesh_->broker.get();
  Details details{
      {"broker", broker->name.empty() ? "none" : broker->name + " at " + broker->address.text()},
      {"mesh", broker->mesh},
      {"term", std::to_string(broker->term)}};
  details.insert(details.end(), seeds_said_.begin(), seeds_said_.end());
  return details;
}

Greeting BrokerLocator::own_greeting(bool to_seed) const {
  return {*mesh_->broker.get(), mesh_->leads() || mesh_->broker_live, to_seed};
}

void BrokerLocator::go_round() {
  const bool searching = !mesh_->leads() && !mesh_->broker_live;
  if (!searching) probe().unstuck();
  if (searching || has_role_) {
    for (const Address& seed : mesh_->setup().seeds) visit(seed.text(), seed);
  }
  // Members that are not heard from may not know of this broker, or may have a later one.
  const auto topology = mesh_->topology.get();
  for (const Member* node : mesh_->leads() ? topology->nodes() : std::vector<const Member*>()) {
    if (node->name != mesh_->name() &&
        (told_.insert(node->name).second || node->state == MemberState::suspended)) {
      visit(node->name, std::nullopt);
    }
  }
  std::erase_if(told_, [&](const std::string& name) { return topology->find(name) == nullptr; });
  after(searching && !mesh_->setup().seeds.empty() ? search_interval : patrol_interval,
        [this] { go_round(); });
}

void BrokerLocator::visit(const std::string& key, std::optional<Address> seed) {
  if (!visiting_.insert(key).second) return;
  auto heard =
      reply<Greeting>([this, key, by_seed = seed.has_value()](const Result<Greeting>& theirs) {
        visiting_.erase(key);
        if (theirs) hear(*theirs, by_seed);
        if (!by_seed) return;
        seeds_said_[key] = !theirs        ? theirs.error().message
                           : theirs->live ? "its broker is " + theirs->broker.name
                                          : key + " has no broker either";
        const bool all_asked = seeds_said_.size() >= mesh_->setup().seeds.size();
        if (has_role_ && all_asked && !mesh_->leads() && !refused_) take_office();
        if (has_role_ || !all_asked || !mesh_->broker.get()->name.empty()) return;
        std::vector<std::string> causes;
        for (const auto& [address, said] : seeds_said_) causes.push_back(said);
        probe().stuck({Code::unavailable, "cannot join (--join takes nodes' --listen addresses): " +
                                              join(causes, "; ")});
      });
  if (!seed) return mesh_->call(key, calls::greet, {}, std::move(heard), own_greeting(false));
  mesh_->links().tell(
      &protocol::Links::meet, *seed,
      reply<std::string>([this, heard = std::move(heard)](const Result<std::string>& name) mutable {
        if (!name) return heard(fail(name.error()));
        mesh_->call(*name, calls::greet, {}, std::move(heard), own_greeting(true));
      }));
}

void BrokerLocator::greet(Greeting theirs, Reply<Greeting> done) {
  done(own_greeting(false));
  hear(theirs, theirs.to_seed);
}

void BrokerLocator::promote(Reply<> done) {
  if (mesh_->leads()) return done({});
  if (!mesh_->may_lead() || mesh_->mesh_identity.get()->broker.mesh.empty())
    return done(fail(Code::invalid, mesh_->name() + " has no copy of the broker's topics"));
  if (mesh_->broker_live) {
    return done(fail(Code::invalid, fmt::format("the broker {} still answers; stop it first",
                                                mesh_->broker.get()->name)));
  }
  has_role_ = true;
  take_office();

  done({});
}

void BrokerLocator::hear(const Greeting& theirs, bool by_seed) {
  const BrokerContact own = *mesh_->broker.get();
  const BrokerContact& other = theirs.broker;
  const std::string mesh = mesh_->leads() ? own.mesh : mesh_->mesh_identity.get()->broker.mesh;
  // Without a --join between the two, a node of another mesh is only a former member.
  if (!theirs.live || !mesh_->exists() || (!by_seed && other.mesh != mesh)) return;
  const Profile& self = mesh_->setup().self;
  // What is said of this node's own address is about an earlier life of it.
  if (other.name == self.name || other.address == self.address("cluster")) return;
  if (!has_role_) {
    if (!mesh_->broker_live && (other.mesh != own.mesh || other.term >= own.term))
      mesh_->broker.set(other);
    return;
  }
  if ((mesh_->leads() && !must_yield(own, other)) || std::exchange(refused_, true)) return;
  mesh_->host().exit(
      fail(Code::unavailable,
           fmt::format(
               "refused as a second broker: the mesh's active broker is {} at {}; start this node "
               "without the broker role, or stop that one first",
               quote(other.name), other.address.text())));
}

void BrokerLocator::take_office() {
  const Profile& self = mesh_->setup().self;
  const BrokerContact before = mesh_->mesh_identity.get()->broker;
  const bool succeeds = !before.mesh.empty() && before.id != self.id;
  if (succeeds) log::info("taking over as broker from {}", before.name);
  mesh_->mesh_identity.update([&](MeshIdentity& mesh_identity) {
    if (mesh_identity.keys.empty()) mesh_identity.keys.push_back(make_key(runtime().random()));
  });
  mesh_->broker.set({self.name, self.address("cluster"), self.id, self.incarnation,
                     before.mesh.empty() ? self.incarnation : before.mesh,
                     before.term + (succeeds ? 1 : 0), runtime().wall(),
                     !mesh_->setup().seeds.empty()});
}

}  // namespace weir
