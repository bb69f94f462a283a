#include <fmt/core.h>

#include "sim/simulator/client.hpp"
#include "sim/simulator/fleet.hpp"
#include "sim/simulator/simulation.hpp"

namespace weir::sim {
namespace {

constexpr const char* merged_stream_config = R"(
streams:
  events: {merge: {at: east}, mirror: {at: [west]}})";

class ScaleSimulation {
 public:
  ScaleSimulation(size_t nodes, uint64_t seed, const World::TraceSink& trace)
      : world_(seed, 16 * mib, trace) {
    fleet_.add("merger", {"merger"});
    fleet_.add("mirror", {"mirror"}, "west");
    fleet_.add("consumer", {"consumer"});
    const auto sites = std::to_array({"east", "south", "west"});
    // Each site has a collector for every nine producers.
    for (size_t i = 0; fleet_.nodes().size() < nodes; ++i) {
      const char* role = i / sites.size() % 10 == 0 ? "collector" : "producer";
      fleet_.add(fmt::format("{}{}", role, i), {role}, sites[i % sites.size()]);
    }
  }

  Verdict run() {
    Verdict verdict;
    try {
      verdict.findings += measure("joining", false, [&] { settle(); });
      for (MeshMachine& node : fleet_.nodes()) {
        if (!node.has_role("producer")) continue;
        verdict.events += clients_
                              .emplace_back(world_, node.name(), 10,
                                            [&node](const Id& id) {
                                              return node.machine().dial_stream("events", id);
                                            })
                              .total();
      }
      fleet_.converge([&] {
        return fleet_.destination().distinct() < verdict.events ? "events are missing" : "";
      });
      verdict.findings += measure("at rest", true, [&] { world_.run_for(1min); });
      verdict.findings += measure("a tenth fails and returns", false, [&] {
        for (; verdict.faults < fleet_.nodes().size() / 10; ++verdict.faults)
          fleet_.kill(fleet_.nodes()[fleet_.nodes().size() - 1 - verdict.faults], true);
        world_.run_for(10s);
        settle();
      });
      fleet_.check_at_rest();
    } catch (const Violation& violation) {
      verdict.violation = violation.what();
    }
    verdict.trace_hash = world_.trace_hash();
    return verdict;
  }

 private:
  void settle() {
    fleet_.start_all();
    for (int step = 0; step < 600 && !fleet_.unrest().empty(); ++step) world_.run_for(100ms);
    world_.expect(fleet_.unrest().empty(),
                  "the mesh converges in a minute, but " + fleet_.unrest());
  }

  /// One line on the bytes that nodes send and receive while `phase` runs.
  std::string measure(const char* name, bool a_second, const std::function<void()>& phase) {
    const auto traffic = [&] {
      std::vector<uint64_t> bytes;
      for (const MeshMachine& node : fleet_.nodes())
        bytes.push_back(fleet_.fabric().traffic_of(node.name()));
      return bytes;
    };
    std::vector<uint64_t> bytes = traffic();
    const Instant start = world_.now();
    phase();
    const double seconds = to_seconds(world_.now() - start);
    std::ranges::transform(traffic(), bytes, bytes.begin(), std::minus());
    std::sort(bytes.begin() + 1, bytes.end());
    const auto shown = [&](uint64_t amount) {
      return fmt::format("{:.1f} KB{}",
                         static_cast<double>(amount) / 1000 / (a_second ? seconds : 1),
                         a_second ? "/s" : "");
    };
    return fmt::format("{} nodes, {} ({:.1f} s): median member {}, busiest member {}, broker {}\n",
                       bytes.size(), name, seconds, shown(bytes[bytes.size() / 2]),
                       shown(bytes.back()), shown(bytes.front()));
  }

  World world_;
  Fleet fleet_{world_, std::string(merged_stream_config) + consumer_pipe_config,
               [](MeshMachine&) {}};
  std::deque<Client> clients_;
};

}  // namespace

Verdict simulate_scale(size_t nodes, uint64_t seed, const World::TraceSink& trace) {
  return ScaleSimulation(nodes, seed, trace).run();
}

}  // namespace weir::sim
