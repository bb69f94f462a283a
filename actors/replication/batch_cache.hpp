#pragma once

#include <deque>

#include "messages/protocols/store_requests.hpp"

namespace weir {

/// The batches that were last read from other nodes, as stored, within a number of bytes.
class BatchCache {
 public:
  explicit BatchCache(uint64_t max_bytes) : max_bytes_(max_bytes) {}

  void keep(const std::string& node, const StreamName& stream, const Chunk& chunk);
  /// What that node would answer, if it is here.
  [[nodiscard]] std::optional<Chunk> find(const std::string& node, const Read& request) const;

  [[nodiscard]] uint64_t bytes() const { return bytes_; }
  /// For a node that is out of reach, and may come back without the end of a log.
  void distrust(const std::string& node);
  void clear() { *this = BatchCache(max_bytes_); }

 private:
  using Origin = std::tuple<std::string, StreamName, Id>;
  using Key = std::pair<Origin, uint64_t>;  ///< With the entry's end.

  struct Kept {
    Entry entry;
    uint64_t log_epoch = 0;  ///< The one that the log was in.

    /// Whether a reader in that epoch has had the log's events before it. Otherwise only the log
    /// itself can tell where the reader is.
    [[nodiscard]] bool is_for(uint64_t epoch) const;
  };

  uint64_t max_bytes_;
  uint64_t bytes_ = 0;
  std::map<Key, Kept> entries_;
  std::deque<Key> by_age_;
};

/// Leaves of a chunk what `request` has asked for.
void trim_to(Chunk& chunk, const Read& request);

}  // namespace weir
