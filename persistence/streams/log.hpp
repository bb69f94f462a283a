#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "messages/protocols/store_requests.hpp"
#include "persistence/streams/records.hpp"

namespace weir {

/// One partition of a stream: its batches on disk, and its record and cursors in memory.
///
/// Changes are staged, and the store writes those of all logs at once. Readers see a batch only
/// after `confirm`.
class Log {
 public:
  /// What is stored in front of a batch.
  struct Stamp {
    uint64_t first = 0;
    uint64_t end = 0;
    uint64_t epoch = 0;
    Timestamp committed;
    uint64_t bytes_before = 0;  ///< All that the log had ever stored before this batch.
  };

  static constexpr size_t stamp_bytes = 4 * sizeof(uint64_t);

  /// The stamp of a key and value of a space. The batch is the rest of the value.
  static Stamp stamp_of(std::string_view key, std::string_view value);

  Log(KeyValueStore& disk, LogRecord record, std::map<std::string, Cursor> cursors);

  [[nodiscard]] const LogRecord& record() const { return record_; }
  [[nodiscard]] const std::map<std::string, Cursor>& cursors() const { return cursors_; }
  [[nodiscard]] uint64_t head() const { return record_.head; }

  /// The end of what is committed.
  [[nodiscard]] uint64_t tail() const { return confirmed_tail_; }

  /// Staged batches count too.
  [[nodiscard]] uint64_t bytes() const { return record_.tail_bytes - record_.head_bytes; }

  [[nodiscard]] Position position(uint64_t offset) const;

  /// What a reader's position means now: the start if it belongs to another log, and the end of its
  /// epoch if it lies in a tail that was lost.
  [[nodiscard]] uint64_t resolve(const Position& position) const;
  [[nodiscard]] Result<uint64_t> locate(const Start& start) const;

  /// The cursor that is furthest behind among those that hold, or null.
  [[nodiscard]] const std::pair<const std::string, Cursor>* slowest_holder() const;

  /// Entries from the one with `from`, gaps included, of about `max_bytes` in weight or as stored.
  Result<std::vector<Entry>> read(uint64_t from, uint64_t until, uint64_t max_bytes,
                                  bool by_stored_size = false);
  [[nodiscard]] Result<LogView> view() const;

  /// Compares the record with the disk and with `mark`, its copy from outside the database, and
  /// notes as lost what was committed and is gone. Returns whether anything was amiss.
  Result<bool> reconcile(const std::optional<LogRecord>& mark);
  void start_epoch(uint64_t skipped = 0);

  Entry append(BatchPtr batch, PayloadPtr events, Timestamp now, std::vector<Change>& changes);
  /// Adds an entry of the log that this one is a copy of, with its offsets, epoch and time.
  void append_copy(const Entry& entry, std::vector<Change>& changes);
  /// Ends the copying: what is written from now on has a later epoch than the original's.
  void succeed(uint64_t original_epoch);
  /// Becomes a new, empty log, whose offsets go on where these ended.
  void renew(Id id);
  void rename(StreamName stream, uint32_t partition);
  void count_unstored(uint64_t filtered, uint64_t duplicates);
  void put_cursor(const std::string& name, const Cursor& cursor);
  void remove_cursor(const std::string& name);

  /// Whether it is written to fast enough to deserve a space of its own, and has none.
  [[nodiscard]] bool wants_own_space(uint64_t bytes_a_minute) const;
  void move_to_space(Space space);

  /// Both purge whole batches from the head, and stop at a cursor that holds.
  Result<> purge_bytes(uint64_t bytes);
  Result<> purge_before(Timestamp time, Duration slack);

  /// Adds the records that changed, and returns whether the log's own is among them.
  bool stage(std::vector<Change>& changes);
  void confirm();

  /// Whether the head has moved since the last `confirm`.
  [[nodiscard]] bool purged() const { return record_.head != confirmed_head_; }

  /// Frees what was purged, if that is `least_bytes` or more. The head must be synced by then.
  void sweep(uint64_t least_bytes);

  /// The record without its history, for a mark.
  [[nodiscard]] std::string mark() const;

 private:
  using Visitor = std::function<bool(const Stamp&, std::string_view batch)>;
  using Test = std::function<bool(const Stamp&)>;

  Result<> scan(uint64_t from, uint64_t until, const Visitor& visit) const;

  /// The batch with `offset` or else the next; past the last, a stamp of the tail.
  [[nodiscard]] Result<Stamp> stamp_at(uint64_t offset) const;

  /// The first batch that passes `test`, which later ones pass too; at most the one with `limit`.
  [[nodiscard]] Result<Stamp> search(uint64_t limit, const Test& test) const;
  Result<> purge_until(const Test& test);
  Entry note_loss(uint64_t first, uint64_t end);
  [[nodiscard]] std::string title() const;

  KeyValueStore& disk_;
  LogRecord record_;
  std::map<std::string, Cursor> cursors_;
  uint64_t confirmed_head_ = record_.head;
  uint64_t confirmed_tail_;
  uint64_t confirmed_bytes_;
  bool record_changed_ = false;
  std::set<std::string> changed_cursors_;
  /// Those whose first state in this run is stored a second time. A cursor that damage takes falls
  /// back to it, and so repeats events where a new one might skip them.
  std::set<std::string> spared_cursors_;
  uint64_t swept_bytes_ = 0;
  uint64_t swept_head_ = 0;
  Timestamp head_time_;  ///< No later than the oldest batch's commit.
  Timestamp pace_since_;
  uint64_t pace_bytes_ = 0;
};

}  // namespace weir
