#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "messages/model/stream.hpp"

/// What a store holds, as operators see it.
namespace weir {

/// Offsets that were acknowledged and can no longer be read.
using Loss = Range;

struct CursorView {
  std::string name;
  Cursor cursor;
  uint64_t received = 0;  ///< Events that the log has taken since the cursor's start.
  uint64_t held = 0;      ///< Events still ahead of it, counted from the log's offsets.
  uint64_t held_bytes = 0;
  std::optional<Timestamp> oldest_held;  ///< When the first of those was committed.
  bool in_use = false;                   ///< Whether a running sender reads it.
};

struct LogView {
  uint32_t partition = 0;
  Id id;
  uint64_t epoch = 0;
  uint64_t head = 0;
  uint64_t tail = 0;
  uint64_t bytes = 0;
  uint64_t filtered = 0;    ///< Removed by a gatherer's filters, and so never stored.
  uint64_t duplicates = 0;  ///< Resent, and so not stored again.
  uint64_t lost = 0;
  std::vector<Loss> losses;  ///< The most recent.
  std::vector<CursorView> cursors;
  Ranges holes;  ///< Damaged, and still looked for on other nodes.
  uint64_t mended = 0;
  uint64_t mended_end = 0;  ///< The last mended event is before this offset.
  uint64_t newly_lost = 0;  ///< Of `lost`, since the store was opened.
};

struct StreamView {
  StreamName name;
  StreamPolicy policy;
  std::vector<LogView> logs;
  std::string refusal;  ///< Why it takes no input now, if it does not.
  bool in_memory = false;
};

struct StoreView {
  std::vector<StreamView> streams;
  std::string refusal;  ///< Why the whole store takes no input now, if it does not.
};

/// The account of every event, for one cursor name: all its partitions and replayed dead letters.
struct Ledger {
  std::string stream;
  std::string cursor;
  uint64_t received = 0;
  Tally tally;
  uint64_t held = 0;
  uint64_t held_bytes = 0;
  uint64_t dead_letters = 0;  ///< Waiting to be replayed or purged.
  std::optional<Timestamp> oldest_held;
  bool in_use = false;
  bool holds = false;

  [[nodiscard]] bool balanced() const {
    return received + tally.derived + tally.replayed == tally.settled() + held;
  }
};

/// One ledger for each stream and cursor name, in that order.
std::vector<Ledger> ledgers_of(const StoreView& store);

}  // namespace weir
