#include <CLI/CLI.hpp>
#include <fmt/core.h>
#include <unistd.h>

#include <csignal>

#include "messages/base/log.hpp"
#include "sim/simulator/simulation.hpp"

namespace weir::sim {
namespace {

struct Options {
  uint64_t first_seed = 0;
  uint64_t count = 1;
  bool node = false;
  bool bus = false;
  size_t nodes = 0;
  bool trace = false;
  bool stops = false;

  [[nodiscard]] std::string scenario() const {
    return node ? " --node" : bus ? " --bus" : nodes > 0 ? fmt::format(" --nodes {}", nodes) : "";
  }
};

std::string last_words;

void say_last_words(int number) {
  std::ignore = ::write(STDOUT_FILENO, last_words.data(), last_words.size());
  std::signal(number, SIG_DFL);
  std::raise(number);
}

Verdict simulate(const Options& options, uint64_t seed) {
  World::TraceSink trace;
  if (options.trace) trace = [](const std::string& line) { fmt::print("{}\n", line); };
  if (options.nodes > 0) return simulate_scale(options.nodes, seed, trace);
  return (options.node ? simulate_node : options.bus ? simulate_bus : simulate_mesh)(seed, trace);
}

int run(const Options& options) {
  log::set_threshold(log::Level::off);
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  for (const int number : {SIGSEGV, SIGABRT}) std::signal(number, say_last_words);
  uint64_t ran = 0;
  uint64_t failures = 0;
  Verdict total;
  for (; ran < options.count && (failures == 0 || !options.stops); ++ran) {
    const uint64_t seed = options.first_seed + ran;
    const auto report = [&](std::string_view cause) {
      return fmt::format("seed {0} FAILED: {1}\n  replay it with: weir-sim {0}{2} --trace\n", seed,
                         cause, options.scenario());
    };
    last_words = report("the process has crashed");
    const Verdict verdict = simulate(options, seed);
    total = {"", total.trace_hash ^ verdict.trace_hash, total.events + verdict.events,
             total.faults + verdict.faults};
    fmt::print("{}{}", verdict.findings,
               verdict.violation.empty() ? "" : report(verdict.violation));
    failures += verdict.violation.empty() ? 0 : 1;
  }
  fmt::print("{} of {} seeds kept every promise: {} events, {} faults, trace {:016x}\n",
             ran - failures, ran, total.events, total.faults, total.trace_hash);
  return failures == 0 ? 0 : 1;
}

}  // namespace
}  // namespace weir::sim

// An exception is left to abort the process, which names the seed.
int main(int argc, char** argv) {
  CLI::App app(
      "Simulates a mesh under faults, and checks Weir's promises. The same seed gives the "
      "same trace.",
      "weir-sim");
  weir::sim::Options options;
  app.add_option("SEED", options.first_seed, "The first seed")
      ->required()
      ->check(CLI::NonNegativeNumber.description(""));
  app.add_option("COUNT", options.count, "How many seeds to run (default: 1)")
      ->check(CLI::PositiveNumber.description(""));
  auto* node = app.add_flag("--node", options.node, "Simulate one node's pipes instead");
  auto* bus =
      app.add_flag("--bus", options.bus, "Simulate the control plane instead")->excludes(node);
  app.add_option("--nodes", options.nodes, "Measure the control traffic of this many nodes instead")
      ->check(CLI::Range(10, 1000))
      ->excludes(node, bus);
  app.add_flag("--trace", options.trace, "Print all that happens");
  app.add_flag("--stop", options.stops, "Stop at the first seed that fails");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  return weir::sim::run(options);
}
