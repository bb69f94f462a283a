#include <fcntl.h>
#include <fmt/core.h>
#include <weir/client.hpp>

#include <thread>

#include "sim/bench/benchmarks.hpp"
#include "sim/bench/publishers.hpp"

namespace weir::bench {
namespace {

constexpr size_t crowd_size = 256;
constexpr Duration latency_span = 1s;

using Waits = std::vector<double>;  // In milliseconds.

/// Each of `threads` repeats its own step.
Waits on_threads(size_t threads, const std::function<std::function<void()>()>& make_step) {
  std::vector<std::function<void()>> steps(threads);
  std::ranges::generate(steps, make_step);
  std::vector<Waits> waits(threads);
  std::vector<std::jthread> workers;
  const Instant end = now() + latency_span;
  for (size_t i = 0; i < threads; ++i) {
    workers.emplace_back([&, i] {
      for (Instant began = now(); began < end; began = now()) {
        steps[i]();
        waits[i].push_back(to_seconds(now() - began) * 1e3);
      }
    });
  }
  workers.clear();
  Waits all;
  for (const Waits& own : waits) all.insert(all.end(), own.begin(), own.end());
  return all;
}

kj::Promise<void> publish_until(Instant end, Publishers::One& producer, std::string_view line,
                                Waits& waits) {
  const Instant began = now();
  if (began >= end) return kj::READY_NOW;
  auto request = producer.request(1);
  request.initEvents(1)[0].setBody(wire::data(line));
  return request.send()
      .then([began, &waits](auto&& results) {
        must(wire::outcome_of(results));
        waits.push_back(to_seconds(now() - began) * 1e3);
      })
      .then([=, &producer, &waits] { return publish_until(end, producer, line, waits); });
}

/// Each has its own connection and id, but one thread drives them all, and leaves the node a core.
Waits on_one_thread(const NodeProcess& node, std::string_view line) {
  Publishers producers(std::vector(crowd_size, Publishers::Target{node.address(), "bench"}));
  Waits waits;
  auto running = kj::heapArrayBuilder<kj::Promise<void>>(crowd_size);
  const Instant end = now() + latency_span;
  for (Publishers::One& producer : producers.all)
    running.add(publish_until(end, producer, line, waits).eagerlyEvaluate(nullptr));
  kj::joinPromises(running.finish()).wait(producers.io.waitScope);
  return waits;
}

void print_latency(std::string_view name, int runs, const std::function<Waits()>& run) {
  struct Figures {
    double rate = 0, p50 = 0, p99 = 0;
  };
  std::vector<Figures> all;
  for (int i = 0; i < runs; ++i) {
    const Waits waits = run();
    all.push_back({static_cast<double>(waits.size()) / to_seconds(latency_span),
                   quantile(waits, 0.5), quantile(waits, 0.99)});
  }
  fmt::print("| {:<32} | {:>8.0f} | {:>6.2f} | {:>6.2f} |\n", name, median(all, &Figures::rate),
             median(all, &Figures::p50), median(all, &Figures::p99));
}

}  // namespace

void measure_latency(const std::string& corpus, int runs) {
  const Scratch scratch;
  const NodeProcess node(scratch, "");
  const std::string line = corpus.substr(0, corpus.find('\n'));
  const File file = must(File::open(scratch.path() + "/probe", O_WRONLY | O_CREAT));
  const auto sync_step = [&] {
    return [&] { must(file.write(line).and_then([&] { return file.sync(); })); };
  };
  const auto producer_step = [&] {
    auto producer = std::make_shared<client::Producer>(
        client::ProducerOptions{"bench", {{node.address().text()}, 30s}});
    std::ignore = producer->max_event_size();
    return [producer, &line] {
      producer->send(line);
      producer->flush();
    };
  };
  fmt::print("\n| {:<32} | events/s | p50 ms | p99 ms |\n|---|--:|--:|--:|\n",
             "One event, awaiting its ack");
  print_latency("A bare write and fdatasync", runs, [&] { return on_threads(1, sync_step); });
  print_latency("1 producer", runs, [&] { return on_threads(1, producer_step); });
  print_latency("256 producers on one thread", runs, [&] { return on_one_thread(node, line); });
  print_latency("256 of the library's", runs,
                [&] { return on_threads(crowd_size, producer_step); });
}

}  // namespace weir::bench
