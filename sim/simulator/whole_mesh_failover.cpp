// The part of WholeMesh that has to do with etcd.

#include <fmt/core.h>

#include "messages/base/lookup.hpp"
#include "messages/codecs/capnp/bus_text.hpp"
#include "sim/simulator/whole_mesh.hpp"

namespace weir::sim {
namespace {

constexpr std::chrono::seconds slowest_etcd = 10s;

}  // namespace

void WholeMesh::watch_etcd() {
  sightings_.offsets_last = layout_.has_etcd;
  fleet_.etcd().on_change = [this](const std::string& key, const std::string& value) {
    if (key.find(etcd_keys::homes) == std::string::npos) return;
    const Home home = decode_bus_event(value)->as<Home>();
    world_.note(fmt::format(
        "etcd has {} at {} in epoch {:x}, with [{}] of [{}] in sync", home.stream, home.primary,
        home.epoch, join(map_each(home.in_sync, &Copy::node), " "), join(home.mirrors, " ")));
    // It goes on without what only its old disk had.
    if (!home.history.empty() && home.history.back().from == home.primary)
      sightings_.offsets_last = false;
  };
}

Fleet::Faults WholeMesh::etcd_faults() {
  if (!layout_.has_etcd) return {};
  const auto cut_from_etcd = [this] {
    const std::string node = random().pick(copies_)->name();
    world_.note(node);
    random().one_in(2) ? fleet_.fabric().block(node, EtcdModel::host)
                       : fleet_.fabric().block(EtcdModel::host, node);
  };
  // For long enough that something must be decided.
  const auto lasting = [this](const std::function<void(MeshMachine&)>& fault) {
    return [this, fault] {
      MeshMachine& victim = *random().pick(copies_);
      world_.note(victim.name());
      fault(victim);
      for (Client& client : clients_) client.produce_more(random().below(30));
      world_.run_for(random().up_to(4 * Layout::failover_after));
    };
  };
  const auto cut_from_copies = [this](MeshMachine& node) {
    for (const MeshMachine* other : copies_) fleet_.fabric().block(node.name(), other->name());
  };
  // Its request to go on without its mirrors can then be the first that etcd does not get.
  const auto cut_from_copies_then_etcd = [this, cut_from_copies](MeshMachine& node) {
    cut_from_copies(node);
    for (Client& client : clients_) client.produce_more(random().below(30));
    world_.run_for(Layout::failover_after - random().up_to(Layout::failover_after / 2));
    fleet_.fabric().block(node.name(), EtcdModel::host);
  };
  return {
      {"etcd is down", [this] { fleet_.etcd().set_down(true); }},
      {"etcd elects", [this] { fleet_.etcd().change_leader(); }},
      {"etcd is slow", [this] { fleet_.etcd().slow_down(random().one_in(2) ? 1s : slowest_etcd); }},
      {"cut from etcd", cut_from_etcd},
      {"long cut from etcd",
       lasting([this](MeshMachine& node) { fleet_.fabric().block(node.name(), EtcdModel::host); })},
      {"long cut from the copies", lasting(cut_from_copies)},
      {"long cut from the copies, then from etcd", lasting(cut_from_copies_then_etcd)},
      {"long death", lasting([this](MeshMachine& node) { fleet_.kill(node, true); })},
      {"long loss of the broker",
       [this] {
         MeshMachine& broker = fleet_.broker();
         world_.note(broker.name());
         random().one_in(2) ? fleet_.kill(broker, true) : fleet_.fabric().isolate(broker.name());
         world_.run_for(random().up_to(4 * Layout::failover_after));
       }},
      {"long pause", lasting([](MeshMachine& node) { node.set_frozen(true); })}};
}

/// With all else calm, the primary goes.
void WholeMesh::try_failover() {
  // A request from when etcd was slow can still be carried out, and take a mirror out of sync.
  world_.run_for(slowest_etcd);
  fleet_.converge([&] { return missing(); });
  const Home home = home_at(fleet_.broker());
  MeshMachine& primary = **std::ranges::find(copies_, home.primary, &MeshMachine::name);
  world_.note("a failover from " + home.primary);
  const uint64_t fault = random().below(3);
  if (fault == 0) fleet_.kill(primary, true);
  if (fault == 1) primary.set_frozen(true);
  if (fault == 2) fleet_.fabric().isolate(home.primary);
  const auto has_taken_over = [&](MeshMachine* node) {
    const auto view = node->awake() && node != &primary ? node->machine().view() : StoreView();
    return view && std::ranges::any_of(view->streams, [&](const StreamView& stream) {
             return stream.name.name == events && stream.name.tier == Tier::merged;
           });
  };
  world_.run_for(Layout::failover_after + 3s);
  world_.expect(std::ranges::count_if(copies_, has_taken_over) == 1,
                "one mirror takes over in time");
  for (Client& client : clients_) client.produce_more(20);
  world_.run_for(random().up_to(10s));
  fleet_.converge([&] { return missing(); });
}

/// With all else calm, the broker goes. What is ordered meanwhile must outlast its return.
void WholeMesh::try_broker_failover() {
  MeshMachine& old = fleet_.broker();
  world_.note("a failover from the broker " + old.name());
  fleet_.order({"topics add", "doomed"});
  world_.run_for(2s);
  const uint64_t fault = random().below(4);
  if (fault == 0) fleet_.kill(old, true);
  if (fault == 1) old.set_frozen(true);
  if (fault == 2) fleet_.fabric().isolate(old.name());
  for (const MeshMachine& other : fleet_.nodes()) {
    if (fault == 3 && &other != &old) fleet_.fabric().block(other.name(), old.name());
  }
  // One that still reaches etcd must first find that it has lost the members.
  world_.run_for(Layout::failover_after + (fault == 3 ? 10s : 3s));
  const MeshMachine& heir = fleet_.broker();
  world_.expect(&heir != &old, "another candidate becomes the broker in time");
  for (const MeshMachine& node : fleet_.nodes()) {
    const BrokerClient* broker = &node == &old ? nullptr : &node.state().broker_client;
    world_.expect(
        broker == nullptr || (broker->is_live() && broker->contact.get()->name == heir.name()),
        node.name() + " follows the new broker");
  }
  heir.state().broker_client.call(calls::execute, Reply<std::vector<Report>>(),
                                  BrokerCommand{"topics remove", "doomed"});
  world_.run_for(1s + random().up_to(10s));
  fleet_.converge([&] { return missing(); });
  world_.expect(!fleet_.broker().state().bus_state.get()->has_topic("doomed"),
                "an old broker brings nothing back");
}

}  // namespace weir::sim
