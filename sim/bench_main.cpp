#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <set>
#include <span>

#include "sim/bench/benchmarks.hpp"
#include "sim/bench/corpus.hpp"
#include "sim/bench/harness.hpp"

namespace {

constexpr const char* usage =
    R"(usage: weir-bench [--corpus DIR] [--lines N] [--runs N] [NAME...]
Measures the weir binary beside this one, on loopback and under $TMPDIR. The names are throughput,
peers, parsing, kafka, gatherers, scale, latency, transport, otlp, slow, apm, analyzers, report,
search, threads, idle, metrics, backlog and layouts; with none it runs all but the last three.
The peers are rsyslogd, fluent-bit, otelcol-contrib, nats-server, redis-server, victoria-logs,
prometheus, victoria-metrics and etcd, if they are on the path, and Kafka's jars in $KAFKA_LIBS.
DIR holds .log files; without it the lines are generated.
)";

int run(std::span<char*> arguments) {
  using namespace weir::bench;
  std::string directory;
  Sources sources;
  std::string corpus;
  uint64_t lines = 2'000'000;
  uint64_t runs = 5;
  const std::vector<std::pair<std::string_view, std::function<void(int)>>> benchmarks{
      {"throughput", [&](int times) { measure_throughput(corpus, times); }},
      {"peers", [&](int times) { measure_peers(corpus, times); }},
      {"parsing", [&](int times) { measure_parsing(corpus, times); }},
      {"kafka", [&](int times) { measure_kafka(corpus, times); }},
      {"gatherers", [&](int times) { measure_gatherers(corpus, times); }},
      {"scale", [&](int times) { measure_scale(corpus, times); }},
      {"latency", [&](int times) { measure_latency(corpus, times); }},
      {"transport", [&](int times) { measure_transport(corpus, times); }},
      {"otlp", measure_otlp},
      {"slow", measure_slow},
      {"apm", measure_apm},
      {"analyzers", measure_analyzers},
      {"report", measure_report},
      {"search", [&](int times) { measure_search(sources, lines, times); }},
      {"metrics", measure_metrics},
      {"threads", [&](int) { measure_threads(corpus); }},
      {"idle", [](int) { measure_idle(); }},
      {"backlog", [](int) { measure_backlog(); }},
      {"layouts", [&](int) { measure_layouts(corpus); }}};
  std::set<std::string_view> chosen;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string_view word = arguments[i];
    const bool has_value = i + 1 < arguments.size();
    if (word == "--corpus" && has_value) {
      directory = arguments[++i];
    } else if ((word == "--lines" || word == "--runs") && has_value &&
               weir::parse_count(arguments[i + 1]) > 0U) {
      (word == "--lines" ? lines : runs) = weir::parse_count(arguments[++i]).value();
    } else if (std::ranges::any_of(benchmarks,
                                   [&](const auto& one) { return one.first == word; })) {
      chosen.insert(word);
    } else {
      fmt::print(stderr, "{}", usage);
      return 2;
    }
  }
  sources = read_sources(directory);
  corpus = make_corpus(sources, lines);
  fmt::print("{} lines, {:.0f} MB; medians of {} runs. CPU and memory are the node's.\n", lines,
             static_cast<double>(corpus.size()) / 1e6, runs);
  for (const auto& [name, measure] : benchmarks) {
    if (chosen.empty() ? name != "layouts" && name != "backlog" && name != "metrics"
                       : chosen.contains(name))
      measure(static_cast<int>(runs));
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);
  try {
    return run(std::span(argv, static_cast<size_t>(argc)).subspan(1));
  } catch (const std::exception& exception) {
    std::fputs(exception.what(), stderr);
    std::fputs("\n", stderr);
    return 1;
  }
}
