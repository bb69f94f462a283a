#include <fmt/core.h>

#include <array>

#include "messages/codecs/batch.hpp"
#include "messages/codecs/text/lines.hpp"
#include "persistence/kv/rocks/rocks_store.hpp"
#include "persistence/streams/storage.hpp"
#include "sim/bench/benchmarks.hpp"
#include "sim/bench/harness.hpp"

namespace weir::bench {
namespace {

constexpr uint64_t small_quota = 64 * mib;
constexpr uint64_t large_quota = 256 * mib;
constexpr int cycles = 5;
constexpr int batches_per_commit = 16;

struct Layout {
  std::string_view name;
  uint32_t own_spaces = 0;
  std::string options;
};

/// The corpus as batches, compressed beforehand, so that only the store is measured.
std::vector<std::pair<PayloadPtr, std::string>> frames_of(std::string_view corpus) {
  std::vector<std::pair<PayloadPtr, std::string>> frames;
  LineSplitter splitter(default_max_event_bytes, LineSplitter::Overlong::cut);
  while (!corpus.empty() && frames.size() < 64) {
    PayloadBuilder builder;
    corpus.remove_prefix(splitter.split(corpus.substr(0, Payload::target_bytes),
                                        LineSplitter::Rest::force, {}, builder));
    const PayloadPtr events = builder.finish();
    frames.emplace_back(events, compress(*events));
  }
  return frames;
}

/// Two streams take the same traffic, so the one with the smaller quota keeps it a quarter as long.
void measure(const Layout& layout, const std::vector<std::pair<PayloadPtr, std::string>>& frames) {
  const Scratch scratch;
  SystemRandom random;
  streams::Storage store(
      make_rocks_store({.directory = scratch.path(), .shared_space_options = layout.options}),
      random, {.own_spaces = layout.own_spaces});
  must(store.journal.open({}));
  must(store.catalog.configure(
      {{{"short", {.max_bytes = small_quota}}, {"long", {.max_bytes = large_quota}}}}));
  const uint64_t written_before = proc_value("self/io", "wchar:");
  uint64_t stored = 0;
  uint64_t peak_disk = 0;
  std::array<uint64_t, 2> sequences{};
  std::vector<double> speeds;
  Instant maintained = now();
  for (int cycle = 0; cycle <= cycles; ++cycle) {
    const Instant began = now();
    Duration measuring{};
    for (uint64_t commit = 0; stored < 2 * large_quota * (cycle + 1); ++commit) {
      for (int i = 0; i < batches_per_commit; ++i) {
        const auto& [events, frame] = frames[random.below(frames.size())];
        const std::array run{Run{{1, 1}, sequences.at(i % 2), events->count(), events->count()}};
        const BatchPtr batch = wrap_batch(default_tenant, run, *events, frame);
        must(store.appender.append({{i % 2 == 0 ? "short" : "long"}, batch},
                                   std::chrono::system_clock::now()));
        sequences.at(i % 2) += events->count();
        stored += batch->bytes().size();
      }
      must(store.journal.commit());
      if (now() > maintained + 1s) {
        store.maintain(std::chrono::system_clock::now());
        maintained = now();
      }
      if (commit % 64 != 0) continue;
      const Instant paused = now();
      peak_disk = std::max(peak_disk, bytes_in(scratch.path(), ".log"));
      measuring += now() - paused;
    }
    speeds.push_back(2.0 * large_quota / 1e6 / to_seconds(now() - began - measuring));
  }
  const auto written = static_cast<double>(proc_value("self/io", "wchar:") - written_before);
  fmt::print("| {:<32} | {:>14.2f} | {:>16.2f} | {:>10.0f} | {:>11.0f} |\n", layout.name,
             written / static_cast<double>(stored),
             static_cast<double>(peak_disk) / (small_quota + large_quota), speeds.front(),
             quantile({speeds.begin() + 1, speeds.end()}, 0.5));
  std::fflush(stdout);
}

}  // namespace

void measure_layouts(const std::string& corpus) {
  const auto frames = frames_of(corpus);
  fmt::print(
      "\n| {:<32} | written/stored | peak tables/live | empty MB/s | steady MB/s "
      "|\n|---|--:|--:|--:|--:|\n",
      "Layout");
  measure({"A column family a busy log", streams::Settings().own_spaces}, frames);
  measure({"One column family", 0}, frames);
  measure({"One, with blob files", 0, "enable_blob_files=true;min_blob_size=1024"}, frames);
  measure({"One, with blob files and GC", 0,
           "enable_blob_files=true;min_blob_size=1024;enable_blob_garbage_collection=true"},
          frames);
}

}  // namespace weir::bench
