#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <utility>
#include <vector>

#include "persistence/streams/stored_batches.hpp"

namespace weir::streams {

/// The newest entries of all logs, still inflated, so that a reader that is caught up needs
/// neither the disk nor zstd. Bounded in bytes; the oldest go first.
class RecentEntries {
 public:
  explicit RecentEntries(uint64_t max_bytes) : max_bytes_(max_bytes) {}

  void add(uint32_t log, Entry entry);

  /// Entries from the one with `from`; none if that one is not here.
  [[nodiscard]] std::vector<Entry> read(uint32_t log, uint64_t from, const ReadLimit& limit) const;

  void forget_before(Timestamp time);

 private:
  using Key = std::pair<uint32_t, uint64_t>;  ///< The log, and the entry's end.

  void forget_oldest();

  uint64_t max_bytes_;
  uint64_t bytes_ = 0;
  std::map<Key, Entry> entries_;
  std::deque<Key> by_age_;
};

}  // namespace weir::streams
