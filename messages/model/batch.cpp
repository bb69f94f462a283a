#include "messages/model/batch.hpp"

#include <map>

#include "messages/base/zstd.hpp"

namespace weir {
namespace {

/// What a payload may hold besides its largest event.
constexpr uint64_t payload_allowance_bytes = 4 * mib;

Result<std::string> inflate_frame(std::string_view frame, uint64_t max_bytes) {
  WEIR_LET(size, inflated_size(frame));
  if (size > max_bytes) {
    return fail(Code::invalid, "a frame that inflates to {} is over the size limit of {}",
                format_size(size), format_size(max_bytes));
  }
  std::string bytes(size, '\0');
  WEIR_TRY(inflate_zstd(frame, bytes));
  return bytes;
}

}  // namespace

std::vector<MinuteCount> count_by_minute(const Payload& events, uint32_t begin, uint32_t end) {
  std::map<int64_t, std::pair<uint32_t, uint64_t>> sums;
  for (const Payload::Group& group : events.groups()) {
    const uint32_t count =
        std::clamp(group.first + group.count, begin, end) - std::clamp(group.first, begin, end);
    if (count == 0) continue;
    const auto time = std::chrono::floor<std::chrono::milliseconds>(group.time.time_since_epoch());
    const auto minute = std::chrono::floor<std::chrono::minutes>(time);
    auto& [total, total_ms] = sums[minute.count()];
    total += count;
    total_ms += count * static_cast<uint64_t>((time - minute).count());
  }
  std::vector<MinuteCount> minutes;
  minutes.reserve(sums.size());
  for (const auto& [minute, sum] : sums)
    minutes.push_back({minute, sum.first, static_cast<uint16_t>(sum.second / sum.first)});
  return minutes;
}

std::string compress(const Payload& events) {
  std::string frame;
  put_zstd(frame, events.bytes(), ZstdTuning::batch);
  return frame;
}

Result<PayloadPtr> decompress(std::string_view frame, uint64_t max_event_bytes) {
  WEIR_LET(bytes, inflate_frame(frame, max_event_bytes + payload_allowance_bytes));
  WEIR_LET(events, Payload::parse(std::move(bytes), max_event_bytes));
  // Events in a group share their attributes here, and each get a copy in JSON or a list.
  if (events->unpacked_bytes() <= 4 * (max_event_bytes + payload_allowance_bytes)) return events;
  return fail(Code::invalid,
              "a frame of {} events that unpacks to {} is too large; send fewer at once",
              events->count(), format_size(events->unpacked_bytes()));
}

Result<PayloadPtr> Batch::inflate() const {
  auto events = inflate_frame(bytes().substr(frame_at_), header_.inflated_bytes)
                    .and_then([](std::string bytes) { return Payload::parse(std::move(bytes)); });
  if (!events) return fail(Code::damaged, events.error().message);
  if ((*events)->count() != count()) return fail(Code::damaged, "the batch's header miscounts it");
  return events;
}

size_t Batch::weight() const {
  constexpr size_t bookkeeping_bytes = 1024;
  return bytes_.size() + header_.inflated_bytes + header_.runs.size() * sizeof(Run) +
         bookkeeping_bytes;
}

}  // namespace weir
