#include <fmt/core.h>

#include <array>
#include <future>
#include <map>

#include "sim/bench/benchmarks.hpp"
#include "sim/bench/throughput.hpp"

namespace weir::bench {
namespace {

constexpr size_t busy_streams = 8;

std::string pipes_to_files(const Scratch& scratch, size_t count,
                           const std::function<std::string(size_t)>& gatherer) {
  std::string config = "pipes:\n";
  for (size_t n = 0; n < count; ++n) {
    config += fmt::format(
        "  p{0}: {{gatherer: {1}, senders: {{out: {{forwarders: [{{type: file, path: "
        "'{2}/out{0}'}}]}}}}}}\n",
        n, gatherer(n), scratch.path());
  }
  return config;
}

void count_threads(std::string_view corpus) {
  constexpr size_t senders = 500;
  const std::string_view lines = corpus.substr(0, corpus.rfind('\n', 64 * kib) + 1);
  const Scratch scratch;
  const NodeProcess node(scratch, pipes_to_files(scratch, senders, [](size_t) {
                           return "{type: stream, name: bench}";
                         }));
  publish_all(node, lines);
  await_metric(node, "weir_sender_delivered_events_total",
               senders * std::ranges::count(lines, '\n'));
  std::map<std::string, size_t> counts;
  const auto threads = node.threads();
  for (const auto& [id, thread] : threads) ++counts[thread.name];
  fmt::print("\nWith {} file senders that have just written, a node has {} threads:", senders,
             threads.size());
  for (const auto& [name, count] : counts) fmt::print(" {} {};", count, name);
  fmt::print("\n");
}

/// The CPU time that a process and each of its threads use from now on.
class CpuShares {
 public:
  explicit CpuShares(const Process& process) : process_(process) {}

  void print(std::string_view load) const {
    const auto threads = process_.threads();
    const double total = process_.cpu_seconds() - total_before_;
    std::map<std::string, std::vector<double>> shares;
    double of_ended = 100;
    for (const auto& [id, thread] : threads) {
      const double before = before_.contains(id) ? before_.at(id).cpu_seconds : 0;
      const double percent = 100 * (thread.cpu_seconds - before) / total;
      if (percent >= 0.5) shares[thread.name].push_back(percent);
      of_ended -= percent;
    }
    // They may all have been one.
    if (of_ended >= 0.5) shares["ended"].push_back(of_ended);
    double busiest = 0;
    std::string all;
    for (auto& [name, percents] : shares) {
      std::ranges::sort(percents, std::greater());
      busiest = std::max(busiest, percents.front());
      all += (all.empty() ? "" : "; ") + name;
      for (const double percent : percents) all += fmt::format(" {:.0f}", percent);
    }
    fmt::print("| {:<32} | {:>3.0f}% | {} |\n", load, busiest, all);
    std::fflush(stdout);
  }

 private:
  const Process& process_;
  std::map<std::string, Process::Thread> before_ = process_.threads();
  double total_before_ = process_.cpu_seconds();
};

void on_each_stream(const std::function<void(size_t)>& work) {
  std::vector<std::future<void>> running;
  for (size_t n = 0; n < busy_streams; ++n)
    running.push_back(std::async(std::launch::async, work, n));
  for (std::future<void>& one : running) one.get();
}

void publish_to_each(const NodeProcess& node, std::string_view lines) {
  on_each_stream([&](size_t n) { publish_all(node, lines, fmt::format("s{}", n)); });
}

void share_relaying(std::string_view lines, uint64_t events) {
  const Scratch scratch;
  std::vector<Address> ports(busy_streams);
  std::ranges::generate(ports, free_address);
  const NodeProcess node(scratch, pipes_to_files(scratch, busy_streams, [&](size_t n) {
                           return fmt::format("{{type: tcp, listen: '{}'}}", ports[n].text());
                         }));
  const CpuShares shares(node);
  on_each_stream([&](size_t n) { must(connect_to(ports[n]).write(lines)); });
  await_metric(node, "weir_sender_delivered_events_total", events);
  shares.print("TCP in, files out");
}

void share_publishing(std::string_view lines) {
  const Scratch scratch;
  const NodeProcess node(scratch, "");
  const CpuShares shares(node);
  publish_to_each(node, lines);
  shares.print("RPC publishers");
}

void share_shipping(std::string_view lines, uint64_t events) {
  const std::array<Scratch, 2> homes;
  const NodeProcess collector(homes[0], "", {"--name", "collector", "--role", "collector,broker"});
  const NodeProcess producer(
      homes[1], "",
      {"--name", "producer", "--role", "producer", "--join", collector.address().text()});
  const CpuShares sending(producer);
  const CpuShares receiving(collector);
  publish_to_each(producer, lines);
  await_metric(collector, "weir_stream_events_total{stream=\"s", events);
  sending.print("Across a link: the producer");
  receiving.print("Across a link: the collector");
}

}  // namespace

void measure_threads(const std::string& corpus) {
  count_threads(corpus);
  const uint64_t events = busy_streams * std::ranges::count(corpus, '\n');
  fmt::print("\n| {:<32} | busiest | each thread's % of the CPU time |\n|---|--:|---|\n",
             "Eight busy streams");
  share_relaying(corpus, events);
  share_publishing(corpus);
  share_shipping(corpus, events);
}

}  // namespace weir::bench
