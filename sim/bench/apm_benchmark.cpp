#include <fmt/core.h>

#include <list>
#include <map>
#include <thread>

#include "sim/bench/benchmarks.hpp"
#include "sim/bench/trees.hpp"

namespace weir::bench {
namespace {

using Words = std::vector<std::string>;

constexpr uint64_t report_keys = 10'000;
constexpr size_t tree_count = 1'000'000;
/// About how long they would take to happen at 100 MB/s.
constexpr Duration live_span = 11s;

uint64_t taken_by(const NodeProcess& node) {
  return sum_after(get(node, "/metrics"),
                   R"(weir_actor_out_events_total{path="/apm/analyzer",kind="analyzer"} )");
}

/// Returns once a query has seen them all.
void feed(const std::list<NodeProcess>& entrances, const std::list<NodeProcess>& analyzers,
          const Frames& trees) {
  std::vector<Publishers::Target> targets;
  for (const NodeProcess& node : entrances) targets.push_back({node.address(), "apm"});
  Publishers(targets).publish(trees);
  const auto taken = [&] {
    std::this_thread::sleep_for(50ms);
    uint64_t sum = 0;
    for (const NodeProcess& node : analyzers) sum += taken_by(node);
    return sum;
  };
  for (uint64_t before = 0, latest = 0; latest < tree_count; before = latest)
    wait_until([&] { return (latest = taken()) > before; }, "the analyzers");
  if (sum_after(get(analyzers.front(), "/api/transactions?by=service&since=2h"), "\"count\":") !=
      tree_count * transactions_a_tree)
    throw std::runtime_error("the report has another count than was sent");
}

struct Sharing {
  double cpu_ms_a_megabyte = 0;
  double largest_share = 0;
};

Sharing share(const Frames& trees, int count) {
  std::list<Scratch> homes;
  const NodeProcess broker(homes.emplace_back(), apm_config,
                           {"--name", "broker", "--role", "broker"});
  const auto start = [&](const std::string& role, int many) {
    std::list<NodeProcess> nodes;
    for (int i = 0; i < many; ++i)
      nodes.emplace_back(homes.emplace_back(), apm_config,
                         Words{"--name", role + std::to_string(i), "--role", role, "--join",
                               broker.address().text()});
    return nodes;
  };
  const auto collectors = start("collector", 4);
  const auto analyzers = start("analyzer", count);
  wait_until(
      [&] { return sum_after(get(broker, "/metrics"), "state=\"active\"} ") == homes.size(); },
      "the mesh");
  feed(collectors, analyzers, trees);
  Sharing sharing;
  for (const NodeProcess& node : analyzers) {
    sharing.cpu_ms_a_megabyte += node.cpu_seconds() * 1e3 / trees.megabytes;
    sharing.largest_share =
        std::max(sharing.largest_share, static_cast<double>(taken_by(node)) / tree_count);
  }
  return sharing;
}

}  // namespace

void measure_apm(int runs) {
  const Frames trees = make_trees(tree_count, report_keys, live_span);
  std::vector<double> seconds;
  std::vector<double> cpu_seconds;
  std::vector<double> peak_bytes;
  for (int run = 0; run < runs; ++run) {
    const Scratch scratch;
    std::list<NodeProcess> nodes;
    const NodeProcess& node = nodes.emplace_back(scratch, apm_config);
    const Instant began = now();
    feed(nodes, nodes, trees);
    seconds.push_back(to_seconds(now() - began));
    cpu_seconds.push_back(node.cpu_seconds());
    peak_bytes.push_back(static_cast<double>(node.peak_memory_bytes()));
  }
  const double megabytes = trees.megabytes;
  fmt::print(
      "\n| Trees of {:.0f} bytes | MB/s | MB/CPU-s | peak MiB |\n|---|--:|--:|--:|\n"
      "| RPC, disk queue, APM | {:.0f} | {:.0f} | {:.0f} |\n",
      megabytes * 1e6 / tree_count, megabytes / quantile(seconds, 0.5),
      megabytes / quantile(cpu_seconds, 0.5), quantile(peak_bytes, 0.5) / mib);
}

void measure_analyzers(int runs) {
  const Frames trees = make_trees(tree_count, report_keys, live_span);
  std::map<int, std::vector<double>> costs;
  std::map<int, double> largest;
  for (int run = 0; run < runs; ++run) {
    for (const int count : {1, 2, 4}) {
      const Sharing sharing = share(trees, count);
      costs[count].push_back(sharing.cpu_ms_a_megabyte);
      largest[count] = std::max(largest[count], sharing.largest_share);
    }
  }
  fmt::print("\n| Analyzers | their CPU-ms/MB | largest share |\n|--:|--:|--:|\n");
  for (const auto& [count, cost] : costs)
    fmt::print("| {} | {:.2f} | {:.0f}% |\n", count, quantile(cost, 0.5), 100 * largest[count]);
}

void measure_report(int runs) {
  const Scratch scratch;
  std::list<NodeProcess> nodes;
  const NodeProcess& node = nodes.emplace_back(scratch, apm_config);
  feed(nodes, nodes, make_trees(tree_count, report_keys, 1h));
  std::vector<double> seconds;
  for (int run = 0; run < runs; ++run) {
    const Instant began = now();
    const std::string report = get(node, "/api/transactions?since=1h");
    seconds.push_back(to_seconds(now() - began));
    if (static_cast<uint64_t>(std::ranges::count(report, '{')) != report_keys)
      throw std::runtime_error("the report lacks keys");
  }
  fmt::print("\nAn hour's report over {} keys takes {:.0f} ms; the node's peak is {} MiB.\n",
             report_keys, quantile(seconds, 0.5) * 1e3, node.peak_memory_bytes() / mib);
}

}  // namespace weir::bench
