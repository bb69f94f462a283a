#include <fmt/core.h>

#include <deque>
#include <list>
#include <map>
#include <random>
#include <thread>

#include "messages/batch.hpp"
#include "messages/common/bytes.hpp"
#include "messages/common/text.hpp"
#include "nodes/client/connection.hpp"
#include "nodes/client/tree.hpp"
#include "sim/bench/benchmarks.hpp"
#include "sim/bench/harness.hpp"

namespace weir::bench {
namespace {

using client::TreeMessage;

using Words = std::vector<std::string>;

constexpr uint64_t services = 10;
constexpr uint64_t names_a_type = 250;
constexpr uint64_t keys = services * 4 * names_a_type;
constexpr uint64_t transactions_a_tree = 6;
constexpr size_t tree_count = 1'000'000;
/// About how long they would take to happen at 100 MB/s.
constexpr Duration live_span = 11s;
constexpr const char* apm_config =
    "pipes: {p: {place: {role: analyzer}, gatherer: {type: stream, name: apm}, senders: {out: "
    "{forwarders: [apm]}}}}";

/// Requests of a shop, with ids and times that do not compress.
class Traffic {
 public:
  std::string next(Timestamp time) {
    time_ = time;
    TreeMessage root = transaction("URL", "GET /api/v1/resource-{}", 17);
    auto& children = std::get<TreeMessage::Span>(root.body).children;
    children.push_back(transaction("Cache", "get session-{}", 12, "redis:6379"));
    for (int i = 0; i < 3; ++i) {
      children.push_back(transaction("SQL", "SELECT table_{}", 14, "db:5432"));
      children.back().data = children.back().name + fmt::format(" WHERE id = {}", below(1'000'000));
    }
    children.push_back(transaction("Call", "Inventory/method{}", 15, "inventory:8080"));
    children.push_back({.type = "Cache", .name = below(5) == 0 ? "miss" : "hit"});
    if (below(20) == 0)
      children.push_back({.type = "Order",
                          .name = "placed",
                          .body = client::Business{"", "", id(), id(), {{"coupon", "SPRING"}}}});
    if (below(1000) == 0)
      children.push_back({.type = "Heartbeat", .body = std::vector{client::Figure{"cpu", "%", 9}}});
    const client::TracerOptions environment{.service = fmt::format("service-{}", below(services)),
                                            .host = "host-1"};
    return client::encode_tree(environment, "4711", {id(), "", id() + id()}, root);
  }

 private:
  uint64_t below(uint64_t end) { return random_() % end; }
  std::string id() { return fmt::format("{:016x}", random_()); }

  TreeMessage transaction(const char* type, const char* name, double scale, const char* peer = "") {
    const Duration duration(static_cast<int64_t>(std::lognormal_distribution(scale)(random_)));
    return {.type = type,
            .name = fmt::format(fmt::runtime(name), below(names_a_type)),
            .success = below(100) != 0,
            .time = time_ += Duration(below(1'000'000)),
            .body = TreeMessage::Span{duration, "", peer}};
  }

  std::mt19937_64 random_{checksum("apm")};
  Timestamp time_;
};

/// Batched and compressed as the client library does it, which is the applications' work.
struct Trees {
  std::vector<std::pair<std::string, uint32_t>> frames;  ///< Each with its number of trees.
  double megabytes = 0;
};

/// In order of time, up to now.
Trees make_trees(Duration span) {
  Traffic traffic;
  Trees trees;
  PayloadBuilder builder;
  Timestamp time = std::chrono::system_clock::now() - span;
  for (size_t made = 1; made <= tree_count; ++made) {
    const std::string tree = traffic.next(time += span / tree_count);
    trees.megabytes += static_cast<double>(tree.size()) / 1e6;
    builder.add({EventKind::tree, std::chrono::floor<std::chrono::milliseconds>(time), {}, tree});
    if (!builder.full() && made < tree_count) continue;
    const PayloadPtr events = builder.finish();
    trees.frames.emplace_back(compress(*events), events->count());
  }
  return trees;
}

/// To the nodes in turn.
void publish(const std::list<NodeProcess>& nodes, const Trees& trees) {
  constexpr size_t most_in_flight = 16;
  kj::AsyncIoContext io = kj::setupAsyncIo();
  std::vector<std::unique_ptr<client::Connection>> connections;
  std::vector<schema::Publisher::Client> publishers;
  for (const NodeProcess& node : nodes) {
    connections.push_back(
        must(client::Connection::dial(io, node.address(), client::Credentials({}))));
    auto request = connections.back()->node().publisherRequest();
    request.setStream("apm");
    wire::write(request.initProducer(), Id{1, connections.size()});
    publishers.push_back(must(connections.back()->call(request)).getPublisher());
  }
  std::vector<uint64_t> sequences(nodes.size());
  std::deque<capnp::RemotePromise<schema::Publisher::PublishResults>> calls;
  for (size_t i = 0; i < trees.frames.size(); ++i) {
    auto request = publishers[i % nodes.size()].publishRequest();
    request.setFirstSequence(sequences[i % nodes.size()]);
    request.setFrame(wire::data(trees.frames[i].first));
    sequences[i % nodes.size()] += trees.frames[i].second;
    calls.push_back(request.send());
    for (; calls.size() > (i + 1 < trees.frames.size() ? most_in_flight : 0); calls.pop_front())
      must(wire::outcome_of(calls.front().wait(io.waitScope)));
  }
}

uint64_t taken_by(const NodeProcess& node) {
  return sum_after(get(node, "/metrics"),
                   R"(weir_actor_events_out_total{path="/apm/analyzer",kind="analyzer"} )");
}

/// Returns once a query has seen them all.
void feed(const std::list<NodeProcess>& entrances, const std::list<NodeProcess>& analyzers,
          const Trees& trees) {
  publish(entrances, trees);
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

Sharing share(const Trees& trees, int count) {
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
  const Trees trees = make_trees(live_span);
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
  const Trees trees = make_trees(live_span);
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
  feed(nodes, nodes, make_trees(1h));
  std::vector<double> seconds;
  for (int run = 0; run < runs; ++run) {
    const Instant began = now();
    const std::string report = get(node, "/api/transactions?since=1h");
    seconds.push_back(to_seconds(now() - began));
    if (static_cast<uint64_t>(std::ranges::count(report, '{')) != keys)
      throw std::runtime_error("the report lacks keys");
  }
  fmt::print("\nAn hour's report over {} keys takes {:.0f} ms; the node's peak is {} MiB.\n", keys,
             quantile(seconds, 0.5) * 1e3, node.peak_memory_bytes() / mib);
}

}  // namespace weir::bench
