#pragma once

#include <functional>

#include "messages/protocols/store_requests.hpp"
#include "persistence/kv/key_value_store.hpp"

namespace weir::streams {

/// What is stored in front of a batch.
struct Stamp {
  static constexpr size_t bytes = 4 * sizeof(uint64_t);

  /// Of a batch's key and value. The batch is the rest of the value.
  static Stamp of(std::string_view key, std::string_view value);

  /// The value that stores a batch's bytes, or their checksum.
  [[nodiscard]] std::string with(std::string_view content) const;

  uint64_t first = 0;
  uint64_t end = 0;
  uint64_t epoch = 0;
  Timestamp committed;
  uint64_t bytes_before = 0;  ///< All that the log had ever stored before this batch.
};

/// How much of a log one read returns. See `Read`.
struct ReadLimit {
  [[nodiscard]] uint64_t weight_of(const Batch& batch) const {
    return batch.weight() - (by_stored_size ? batch.header().inflated_bytes : 0);
  }

  uint64_t until = UINT64_MAX;
  uint64_t max_bytes = 0;
  bool by_stored_size = false;
  bool with_holes = true;
  bool for_copy = false;  ///< No gap spans two epochs, so that the copy learns where each begins.
};

/// Where a log's committed batches are on disk. It is a plain value, so any thread can read them.
struct StoredBatches {
  using Visitor = std::function<bool(const Stamp&, std::string_view batch)>;

  /// Visits the batches from the one with `from` up to `tail`.
  [[nodiscard]] Result<> scan(uint64_t from, const Visitor& visit) const;

  /// Entries from the one with `from`. What is missing or unsound is a gap of cause `damaged`.
  [[nodiscard]] Result<std::vector<Entry>> read(uint64_t from, const ReadLimit& limit) const;

  /// As `scan`, for the batches' fingerprints.
  [[nodiscard]] Result<> scan_fingerprints(
      uint64_t from, const std::function<bool(const Stamp&, uint64_t checksum)>& visit) const;

  KeyValueStore* disk = nullptr;
  uint32_t log = 0;
  Space space = shared_space;
  uint64_t space_from = 0;  ///< Earlier batches are in the shared space.
  uint64_t tail = 0;
};

}  // namespace weir::streams
