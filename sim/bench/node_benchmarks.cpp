#include <fmt/core.h>
#include <weir/client.hpp>

#include <algorithm>
#include <filesystem>
#include <thread>

#include "messages/base/text.hpp"
#include "sim/bench/benchmarks.hpp"
#include "sim/bench/throughput.hpp"

namespace weir::bench {
namespace {

Sample tail(const std::string& corpus) {
  const Scratch scratch;
  must(replace_file(scratch.path() + "/waiting", corpus));
  const NodeProcess node(
      scratch,
      pipe_to_file(scratch, fmt::format("{{type: file, paths: ['{}/in'], poll_interval: 5ms}}",
                                        scratch.path())));
  return timed(scratch, node, [&] {
    std::filesystem::rename(scratch.path() + "/waiting", scratch.path() + "/in");
    await_output(scratch, corpus.size());
  });
}

Sample read_backlog(const std::string& corpus, bool is_cold) {
  const Scratch scratch;
  publish_all(NodeProcess(scratch, ""), corpus);
  const NodeProcess node(scratch, "");
  if (is_cold) evict_from_page_cache(scratch.path());
  return timed(scratch, node, [&] {
    client::Consumer consumer(
        {.stream = "bench", .connection = {{node.address().text()}, 30s}, .follow = false});
    size_t bytes = 0;
    for (bool ended = false; !ended;) {
      const client::Polled& polled = consumer.poll(1s);
      for (const client::Record& record : polled.records) bytes += record.body.size() + 1;
      ended = polled.ended;
    }
    if (bytes != corpus.size()) throw std::runtime_error("the backlog came back with another size");
  });
}

void print_row(std::string_view name, const std::string& corpus, int runs,
               const std::function<Sample()>& run) {
  std::vector<Sample> samples(static_cast<size_t>(runs));
  std::generate(samples.begin(), samples.end(), run);
  print_throughput(name, corpus, samples);
}

void measure_json(const std::string& corpus, int runs) {
  const std::string json = as_json_lines(corpus);
  std::string warnings;
  for (const std::string& line : split(json, '\n')) {
    if (line.find(R"("level":"warn")") != std::string::npos) warnings += line + '\n';
  }
  print_row("JSON, a filter that keeps 5%", json, runs, [&] {
    return relay(json, "[]",
                 R"(parser: json, filters: [{type: keep, when: 'attributes.level == "warn"'}])",
                 warnings);
  });
  print_row("JSON, one field set, all kept", json, runs, [&] {
    return relay(json, "[]", "parser: json, filters: [{type: set, attributes: {service: cart}}]");
  });
}

}  // namespace

void measure_throughput(const std::string& corpus, int runs) {
  print_throughput_heading("Work");
  print_row("TCP, disk queue, file", corpus, runs, [&] { return relay(corpus); });
  print_row("The same, through a filter", corpus, runs, [&] {
    return relay(corpus, R"([{type: drop, when: 'body contains "no such text"'}])");
  });
  measure_json(corpus, runs);
  print_row("Tailed file, disk queue, file", corpus, runs, [&] { return tail(corpus); });
  print_row("Acknowledged publish", corpus, runs, [&] { return publish(corpus); });
  print_row("Reading a backlog after a start", corpus, runs,
            [&] { return read_backlog(corpus, false); });
  print_row("The same, from the disk", corpus, runs, [&] { return read_backlog(corpus, true); });
}

void measure_idle() {
  constexpr Duration span = 5s;
  const Scratch scratch;
  const Instant began = now();
  const NodeProcess node(scratch, pipe_to_file(scratch, fmt::format("{{type: tcp, listen: '{}'}}",
                                                                    free_address().text())));
  const Duration start = now() - began;
  const Sample idle = timed(scratch, node, [&] { std::this_thread::sleep_for(span); });
  fmt::print(
      "\nAn idle node with one pipe is ready in {:.0f} ms, and takes {:.2f}% of a core and {:.0f} "
      "MiB.\n",
      to_seconds(start) * 1e3, 100 * idle.cpu_seconds / idle.seconds, idle.peak_bytes / mib);
}

}  // namespace weir::bench
