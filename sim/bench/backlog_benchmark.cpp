#include <fmt/core.h>
#include <weir/client.hpp>

#include <random>

#include "messages/base/bytes.hpp"
#include "sim/bench/benchmarks.hpp"
#include "sim/bench/harness.hpp"

namespace weir::bench {
namespace {

constexpr uint64_t backlog_events = 10 * gib / kib;

std::string backlog_config(const std::string& forwarder) {
  return fmt::format(
      "streams: {{bench: {{max_size: 12GiB}}}}\n"
      "pipes: {{p: {{gatherer: {{type: stream, name: bench}}, senders: {{out: {{forwarders: "
      "[{}]}}}}}}}}\n",
      forwarder);
}

/// The events do not compress, so the backlog is as large on the disk.
void fill_backlog(const NodeProcess& node) {
  std::mt19937_64 random(backlog_events);
  std::string noise;
  while (noise.size() < 64 * mib) put_fixed(noise, random());
  client::Producer producer({"bench", {{node.address().text()}, 60s}});
  for (uint64_t n = 0; n < backlog_events; ++n)
    producer.send(std::string_view(noise).substr(n * kib % noise.size(), kib));
  producer.flush();
}

void drain_backlog(const NodeProcess& node) {
  await_metric(node, "weir_sender_delivered_events_total", backlog_events);
}

void print_phase(std::string_view name, const NodeProcess& node,
                 const std::function<void(const NodeProcess&)>& work) {
  const Instant began = now();
  work(node);
  const double seconds = to_seconds(now() - began);
  fmt::print("| {} | {:.1f} | {:.0f} | {} |\n", name, seconds, backlog_events * kib / 1e6 / seconds,
             node.peak_memory_bytes() / mib);
}

}  // namespace

void measure_backlog() {
  const Scratch scratch;
  fmt::print("\n| A backlog of 10 GiB | seconds | MB/s | peak MiB |\n|---|--:|--:|--:|\n");
  print_phase("Filling",
              NodeProcess(scratch, backlog_config(fmt::format("{{type: tcp, address: '{}'}}",
                                                              free_address().text()))),
              fill_backlog);
  evict_from_page_cache(scratch.path());
  const Instant began = now();
  const NodeProcess node(scratch, backlog_config("{type: file, path: /dev/null}"));
  fmt::print("| Starting after a kill | {:.2f} | | |\n", to_seconds(now() - began));
  print_phase("Draining", node, drain_backlog);
}

}  // namespace weir::bench
