#include <fmt/core.h>

#include "messages/base/text.hpp"
#include "sim/bench/benchmarks.hpp"
#include "sim/bench/throughput.hpp"
#include "sim/bench/trees.hpp"

namespace weir::bench {
namespace {

constexpr size_t scale_trees = 1'000'000;

/// The node's CPU time for each event of some work, in nanoseconds.
double cost_of(const NodeProcess& node, uint64_t events, const std::function<void()>& work) {
  const double before = node.cpu_seconds();
  work();
  return (node.cpu_seconds() - before) * 1e9 / static_cast<double>(events);
}

/// Each stream has a pipe that delivers it.
double publish_cost(const Frames& frames, size_t rounds, size_t streams, size_t connections) {
  const Scratch scratch;
  std::string config = "pipes:\n";
  for (size_t i = 0; i < streams; ++i) {
    config += fmt::format(
        "  p{0}: {{gatherer: {{type: stream, name: s{0}}}, senders: {{out: "
        "{{forwarders: [{{type: file, path: /dev/null}}]}}}}}}\n",
        i);
  }
  const NodeProcess node(scratch, config);
  std::vector<Publishers::Target> targets(connections, {node.address()});
  for (size_t i = 0; i < connections; ++i) targets[i].stream = fmt::format("s{}", i % streams);
  Publishers publishers(targets);
  return cost_of(node, rounds * frames.events, [&] {
    for (size_t round = 0; round < rounds; ++round) publishers.publish(frames);
    await_metric(node, "weir_sender_delivered_events_total", rounds * frames.events);
  });
}

/// The connections take turns, with about 64KiB of whole lines each.
double tcp_cost(std::string_view corpus, size_t connections) {
  const Scratch scratch;
  const Address address = free_address();
  const NodeProcess node(
      scratch, pipe_to_file(scratch, fmt::format("{{type: tcp, listen: '{}'}}", address.text())));
  std::vector<File> sockets;
  while (sockets.size() < connections) sockets.push_back(connect_to(address));
  return cost_of(node, std::ranges::count(corpus, '\n'), [&] {
    for (size_t at = 0, turn = 0; at < corpus.size(); ++turn) {
      const size_t end = corpus.find('\n', std::min(at + 64 * kib, corpus.size() - 1)) + 1;
      must(sockets[turn % connections].write(corpus.substr(at, end - at)));
      at = end;
    }
    await_output(scratch, corpus.size());
  });
}

/// It ends with a query, so that each run has the cost of storing every row.
double apm_cost(const Frames& trees) {
  const Scratch scratch;
  const NodeProcess node(scratch, apm_config);
  return cost_of(node, trees.events, [&] {
    Publishers({{node.address(), "apm"}}).publish(trees);
    await_metric(node, "weir_sender_delivered_events_total", trees.events);
    get(node, "/api/transactions?by=service");
  });
}

/// `cost` is given 1 and 10 in turn.
void print_growth(std::string_view name, int runs, const std::function<double(size_t)>& cost) {
  std::vector<double> small;
  std::vector<double> large;
  for (int run = 0; run < runs; ++run) {
    small.push_back(cost(1));
    large.push_back(cost(10));
  }
  const double before = quantile(small, 0.5);
  const double after = quantile(large, 0.5);
  fmt::print("| {:<32} | {:>6.0f} | {:>6.0f} | {:>+4.0f}% |\n", name, before, after,
             100 * (after / before - 1));
  std::fflush(stdout);
}

}  // namespace

void measure_scale(const std::string& corpus, int runs) {
  Frames lines;
  const Timestamp time = std::chrono::system_clock::now();
  for (const std::string& line : split(trim(corpus), '\n'))
    lines.add({EventKind::log, time, {}, line});
  lines.close();
  fmt::print("\n| {:<32} | CPU-ns an event | with ten times | change |\n|---|--:|--:|--:|\n",
             "From");
  print_growth("The lines once", runs,
               [&](size_t times) { return publish_cost(lines, times, 1, 1); });
  print_growth("10 streams, each with a pipe", runs,
               [&](size_t times) { return publish_cost(lines, 2, 10 * times, 100); });
  print_growth("100 RPC connections", runs,
               [&](size_t times) { return publish_cost(lines, 2, 1, 100 * times); });
  print_growth("100 TCP connections", runs,
               [&](size_t times) { return tcp_cost(corpus, 100 * times); });
  const Frames few = make_trees(scale_trees, 1000, 10s);
  const Frames many = make_trees(scale_trees, 10'000, 10s);
  print_growth("1,000 APM keys", runs,
               [&](size_t times) { return apm_cost(times == 1 ? few : many); });
}

}  // namespace weir::bench
