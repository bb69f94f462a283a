#include <fmt/core.h>

#include "sim/simulator/client.hpp"
#include "sim/simulator/fleet.hpp"
#include "sim/simulator/observer.hpp"
#include "sim/simulator/simulation.hpp"

namespace weir::sim {
namespace {

class BusSimulation {
 public:
  BusSimulation(uint64_t seed, const World::TraceSink& trace) : world_(seed, 16 * mib, trace) {
    for (const auto& [role, least] :
         {std::pair{"collector", 0}, {"producer", 1}, {"consumer", 1}}) {
      for (uint64_t i = 0, count = least + random().below(3); i < count; ++i) {
        MeshMachine& node = fleet_.add(fmt::format("{}{}", role, i), {role});
        if (role != std::string_view("producer")) continue;
        clients_.emplace_back(world_, node.name(), random().below(1500), [&node](const Id& id) {
          return node.machine().dial_stream(Observer::stream, id);
        });
      }
    }
  }

  Verdict run() {
    Verdict verdict;
    try {
      for (size_t i = 0; i < 2 * fleet_.nodes().size(); ++i) {
        fleet_.any_node().start();
        world_.run_for(random().up_to(500ms));
      }
      fleet_.strike({{"drain",
                      [&] {
                        fleet_.order({"drain", fleet_.any_member().name()});
                      }},
                     {"tenant", [&] { change_tenants(); }},
                     {"publish", [&] { publish_number(); }},
                     {"publish", [&] { publish_number(); }},
                     {"rollout", [&] { roll_out(); }},
                     {"broker's disk", [&] { replace_broker(); }}},
                    verdict.faults);
      fleet_.converge([&] { return missing_event(); });
      check_bus();
      fleet_.check_at_rest();
      check_detection();
    } catch (const Violation& violation) {
      verdict.violation = violation.what();
    }
    for (const Client& client : clients_) verdict.events += client.total();
    verdict.trace_hash = world_.trace_hash();
    return verdict;
  }

 private:
  SeededRandom& random() { return world_.random(); }
  MeshMachine& broker() { return fleet_.broker(); }

  void change_tenants() {
    if (!tenants_.empty() && random().one_in(2)) {
      const std::string name = tenants_.extract(tenants_.begin()).value();
      return fleet_.order({"tenants remove", name},
                          [this, name] { removed_tenants_.insert(name); });
    }
    const std::string name = fmt::format("tenant{}", next_number_++);
    fleet_.order({"tenants add", name}, [this, name] { tenants_.insert(name); });
  }

  void publish_number() {
    fleet_.order({"topics add", Observer::topic});
    MeshMachine* node = fleet_.any_running();
    if (node == nullptr) return;
    const uint64_t number = next_number_++;
    node->state().broker_client.call(
        calls::publish,
        Reply<>([this, number, time = world_.runtime().wall()](const Result<>& stored) {
          if (stored) numbers_[number] = time;
        }),
        Observer::topic,
        BusEvents{{EventType::custom, Custom{"number", "", std::to_string(number)}}}, true);
  }

  void roll_out() {
    MeshMachine& victim = fleet_.any_member();
    const Member* listed = observer_.topology().find(victim.name());
    const std::string config = fmt::format("{}# {}\n", consumer_pipe_config, next_number_++);
    if (random().one_in(2) || !fleet_.unrest().empty() || listed == nullptr)
      return fleet_.order({"rollout", config});
    // Only a node that is up is asked, so only then is a bad config sure to be caught.
    const auto outcome = broker().machine().ask<std::vector<Report>>([&](auto done) {
      broker().state().broker_client.call(calls::execute, std::move(done),
                                          BrokerCommand{"rollout", config + victim.poison()});
    });
    world_.expect(!outcome, "a config that a node cannot run is not rolled out");
  }

  /// Only when the mesh is at rest, since the new broker can learn only what the members know.
  void replace_broker() {
    world_.run_for(2s);
    if (!fleet_.unrest().empty()) return;
    fleet_.wipe(broker());
    broker().start();
    numbers_.clear();
  }

  std::string missing_event() {
    for (const Client& client : clients_) {
      for (EventName event{client.source()}; event.number < client.total(); ++event.number) {
        if (!fleet_.destination().has(event))
          return fmt::format("the pipe lacks {} {}", event.source, event.number);
        // A full disk purges what the pipe has had, and a consumer holds nothing back.
        if (!observer_.has_event(event.body()) && !fleet_.has_filled_disks)
          return fmt::format("the consumer lacks {} {}", event.source, event.number);
      }
    }
    return "";
  }

  void check_bus() {
    world_.expect(observer_.topology() == *broker().state().topology.get(),
                  "a snapshot and its changes add up to the topology");
    for (const auto& [number, time] : numbers_) {
      world_.expect(observer_.has_number(number, time),
                    fmt::format("a subscriber gets {}, which was published", number));
    }
    const auto tenants = broker().state().tenants.get();
    for (const std::string& name : tenants_)
      world_.expect(tenants->contains(name), name + " is kept");
    for (const std::string& name : removed_tenants_)
      world_.expect(!tenants->contains(name), name + " stays removed");
  }

  void check_detection() {
    MeshMachine& member = fleet_.any_member();
    world_.run_for(random().up_to(1s));
    fleet_.fabric().isolate(member.name());
    const Instant cut_at = world_.now();
    world_.expect(world_.run_until([&] { return !member.state().broker_client.is_live(); }, 3s),
                  "a silent broker is noticed within 3 s");
    const auto is_faulty = [&] {
      return broker().state().topology.get()->find(member.name())->state == MemberState::suspended;
    };
    world_.expect(world_.run_until(is_faulty, cut_at + 5s - world_.now()),
                  "a silent member is found faulty within 5 s");
    world_.run_for(0s);
  }

  World world_;
  uint64_t next_number_ = 0;
  std::map<uint64_t, Timestamp> numbers_;  ///< Acknowledged, with when they were published.
  std::set<std::string> tenants_;
  std::set<std::string> removed_tenants_;
  Fleet fleet_{world_, consumer_pipe_config, [this](MeshMachine&) { observer_.disconnect(); }};
  std::deque<Client> clients_;
  Observer observer_{world_, [this] { return fleet_.any_running(); }};
};

}  // namespace

Verdict simulate_bus(uint64_t seed, const World::TraceSink& trace) {
  return BusSimulation(seed, trace).run();
}

}  // namespace weir::sim
