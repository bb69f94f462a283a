#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "messages/base/ranges.hpp"
#include "messages/model/audit.hpp"
#include "messages/model/store_view.hpp"
#include "persistence/kv/key_value_store.hpp"

/// The records of the stored format, and their encoding.
namespace weir::streams {

/// `schemas/stored.capnp` describes the fields.
struct LogRecord {
  uint32_t number = 0;
  StreamName stream;
  uint32_t partition = 0;
  Id id;
  std::vector<Epoch> epochs;
  uint64_t head = 0;
  uint64_t tail = 0;
  uint64_t head_bytes = 0;
  uint64_t tail_bytes = 0;
  Timestamp last_commit;
  Space space = shared_space;
  uint64_t space_from = 0;
  uint64_t filtered = 0;
  uint64_t duplicates = 0;
  uint64_t lost = 0;
  std::vector<Loss> losses;
  uint64_t start = 0;
  uint64_t commit_mark = no_commit_mark;
  uint32_t truncations = 0;
  Ranges holes;
  uint64_t mended = 0;
  uint64_t mended_end = 0;
  std::string next_producer_page;
};

/// The sequence numbers seen from one producer. A set of ranges and not a high-water mark, because
/// after a failover old batches arrive late.
class SequenceSet {
 public:
  /// Past this the lowest range is forgotten, which risks a duplicate and never a loss.
  static constexpr size_t max_ranges = 1024;

  SequenceSet() = default;
  explicit SequenceSet(Ranges sorted) : ranges_(std::move(sorted)) {}

  /// Adds `range`, and returns the parts of it that were new.
  Ranges insert(Range range) {
    Ranges fresh = add_range(ranges_, range);
    if (ranges_.size() > max_ranges) ranges_.erase(ranges_.begin());
    return fresh;
  }

  void erase(Range range) { remove_range(ranges_, range); }

  [[nodiscard]] bool contains(Range range) const {
    return std::ranges::any_of(ranges_, [&](const Range& known) {
      return known.first <= range.first && range.end <= known.end;
    });
  }

  [[nodiscard]] const Ranges& ranges() const { return ranges_; }

 private:
  Ranges ranges_;
};

struct ProducerRecord {
  Timestamp last_seen;
  SequenceSet sequences;
};

std::string encode(const LogRecord& log);
std::string encode(const Cursor& cursor);
std::string encode(const ProducerRecord& producer);
std::string encode(const AuditCount& count);

Result<LogRecord> decode_log(std::string_view bytes);
Result<Cursor> decode_cursor(std::string_view bytes);
Result<ProducerRecord> decode_producer(std::string_view bytes);

/// Gives `keep` the key and the decoded value of each record from `from` up to `to`.
template <class Decoder, class Consumer>
Result<> scan_records(KeyValueStore& disk, std::string_view from, std::string_view to,
                      Decoder decode, Consumer keep) {
  Result<> decoded;
  WEIR_TRY(disk.scan(records_space, from, to, [&](std::string_view key, std::string_view value) {
    decoded = decode(value).map([&](auto read) { keep(key, std::move(read)); });
    return decoded.has_value();
  }));
  return decoded;
}

}  // namespace weir::streams
