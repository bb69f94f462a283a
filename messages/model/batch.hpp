#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "messages/base/random.hpp"
#include "messages/base/ranges.hpp"
#include "messages/model/payload.hpp"

namespace weir {

inline constexpr std::string_view default_tenant = "default";
inline constexpr uint64_t default_max_event_bytes = 8 * mib;

/// The highest event size limit that can be configured.
inline constexpr uint64_t largest_event_bytes = 64 * mib;

/// Consecutive events of a batch that came from one producer.
struct Run {
  Id producer;
  uint64_t first_sequence = 0;
  uint32_t count = 0;

  /// How many sequence numbers the run uses up: more than `count` where a filter removed events
  /// before the queue.
  uint32_t span = 0;
  EventKind kind = EventKind::log;
};

struct MinuteCount {
  int64_t minute = 0;  ///< Since 1970.
  uint32_t count = 0;
  uint16_t mean_ms = 0;  ///< The mean of those events' times, from the start of the minute.
};

struct BatchHeader {
  std::string tenant;
  std::vector<Run> runs;
  std::vector<MinuteCount> minutes;
  uint32_t count = 0;
  uint32_t inflated_bytes = 0;
};

/// Calls `visit(part, first_index)` for each run's part of the events with these indices. A run
/// without events counts if it lies among them, or at either end.
template <class Visitor>
void for_each_run(const BatchHeader& header, Range indices, Visitor visit) {
  uint64_t run_at = 0;
  for (const Run& run : header.runs) {
    const uint64_t first = std::max(run_at, indices.first);
    const uint64_t end = std::min(run_at + run.count, indices.end);
    if (first < end || (run.count == 0 && first == end)) {
      const auto count = static_cast<uint32_t>(end - first);
      // Numbers whose events a gatherer's filter has removed would otherwise be gaps for good.
      const uint32_t removed = end == run_at + run.count ? run.span - run.count : 0;
      visit(Run{run.producer, run.first_sequence + first - run_at, count, count + removed}, first);
    }
    run_at += run.count;
  }
}

class Batch;
using BatchPtr = std::shared_ptr<const Batch>;

/// The unit of every message, write and acknowledgement: a header and one zstd frame. Immutable.
class Batch {
 public:
  /// `bytes` are the encoded header, and then the frame. `codecs/batch.hpp` makes them.
  Batch(BatchHeader header, std::string bytes, size_t frame_bytes)
      : header_(std::move(header)),
        bytes_(std::move(bytes)),
        frame_at_(bytes_.size() - frame_bytes) {}

  [[nodiscard]] const BatchHeader& header() const { return header_; }
  [[nodiscard]] uint32_t count() const { return header_.count; }
  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  [[nodiscard]] Result<PayloadPtr> inflate() const;

  /// The memory that the batch takes on its way through a sender: both forms, and bookkeeping.
  [[nodiscard]] size_t weight() const;

 private:
  BatchHeader header_;
  std::string bytes_;
  size_t frame_at_;
};

/// Of events `begin` up to `end`.
std::vector<MinuteCount> count_by_minute(const Payload& events, uint32_t begin, uint32_t end);

/// One zstd frame holding `events`.
std::string compress(const Payload& events);

/// The events in an untrusted frame. One that claims to be larger than a payload of events within
/// `max_event_bytes` is refused before anything is allocated.
Result<PayloadPtr> decompress(std::string_view frame, uint64_t max_event_bytes);

}  // namespace weir
