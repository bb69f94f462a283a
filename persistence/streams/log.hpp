#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "persistence/streams/commit.hpp"
#include "persistence/streams/records.hpp"
#include "persistence/streams/stored_batches.hpp"

namespace weir::streams {

/// One partition of a stream: its batches on disk, and its record and cursors in memory.
///
/// Changes are staged, and the store writes those of all logs at once. Readers see a batch only
/// after `confirm`.
class Log {
 public:
  /// With `mends`, damage to a user's stream is at first a *hole*, which other nodes may fill.
  /// Otherwise it is a loss at once.
  Log(KeyValueStore& disk, Staged& staged, LogRecord record, std::map<std::string, Cursor> cursors,
      bool mends);

  [[nodiscard]] const LogRecord& record() const { return record_; }
  [[nodiscard]] const std::map<std::string, Cursor>& cursors() const { return cursors_; }
  /// Null if it has none of that name.
  [[nodiscard]] const Cursor* find_cursor(const std::string& name) const;
  [[nodiscard]] uint64_t head() const { return record_.head; }

  /// The end of what is committed.
  [[nodiscard]] uint64_t tail() const { return confirmed_.tail; }

  [[nodiscard]] bool is_guarded() const { return record_.commit_mark != no_commit_mark; }
  /// Where readers stop.
  [[nodiscard]] uint64_t readable_end() const { return std::min(tail(), record_.commit_mark); }

  /// Staged batches count too.
  [[nodiscard]] uint64_t bytes() const { return record_.tail_bytes - record_.head_bytes; }

  [[nodiscard]] Position position(uint64_t offset) const;

  /// What a reader's position means now: the start if it belongs to another log, and the end of its
  /// epoch if it lies in a tail that was lost.
  [[nodiscard]] uint64_t resolve(const Position& position) const;
  [[nodiscard]] Result<uint64_t> locate(const Start& start) const;

  /// The cursor that is furthest behind among those that hold, or null.
  [[nodiscard]] const std::pair<const std::string, Cursor>* slowest_holder() const;

  [[nodiscard]] StoredBatches batches() const;
  /// Entries from the one with `from`, gaps included. It notes the damage that it comes upon.
  /// Unless the limit is `with_holes` they end before a hole, and so there may be none.
  Result<std::vector<Entry>> read(uint64_t from, const ReadLimit& limit);
  [[nodiscard]] Result<LogView> view() const;

  /// Compares the record with the disk and with `mark`, its copy from outside the database, and
  /// notes as lost what was committed and is gone. Returns whether anything was amiss.
  Result<bool> reconcile(const std::optional<LogRecord>& mark);
  void start_epoch(uint64_t skipped = 0);

  /// A batch that is `relayed` came from another node or tier.
  Entry append(BatchPtr batch, PayloadPtr events, Timestamp now, bool relayed);
  /// Adds an entry of the log that this one is a copy of, with its offsets, epoch and time.
  void append_copy(const Entry& entry);
  /// Ends the copying: what is written from now on has a later epoch than the original's.
  void start_epoch_after(uint64_t original_epoch);
  /// Gives it a commit mark, at what readers could get so far, or takes that away.
  void set_guarded(bool guarded);
  /// Returns whether it has moved. It is stored with the next change, or by `save_commit_mark`.
  bool raise_commit_mark(uint64_t offset);
  void save_commit_mark();
  /// Removes the batches from `offset` on, each of which `visit` is given first.
  Result<> truncate(uint64_t offset, const std::function<Result<>(const Batch&)>& visit);
  /// Becomes a new, empty log, whose offsets go on where these ended.
  void renew(Id id);
  void rename(StreamName stream, uint32_t partition);
  void set_next_producer_page(std::string page) { change().next_producer_page = std::move(page); }
  void count_unstored(uint64_t filtered, uint64_t duplicates);
  void put_cursor(const std::string& name, const Cursor& cursor);
  void remove_cursor(const std::string& name);
  void remove_cursors(const std::function<bool(const std::string&, const Cursor&)>& test);

  /// See `protocol::Reservations`.
  void reserve(const std::string& cursor, const std::string& node, uint64_t end);
  [[nodiscard]] uint64_t reserved_by_others(const std::string& cursor,
                                            const std::string& node) const;

  /// Its losses that are not purged.
  [[nodiscard]] Ranges lost_ranges() const;
  /// Whether a hole has held something up, and there still is one.
  [[nodiscard]] bool is_awaited() const { return awaited_ && !record_.holes.empty(); }
  void note_awaited() { awaited_ = true; }
  /// Whether an entry at that place, from a copy of this log, is one that it once had and lacks.
  [[nodiscard]] bool lacks(const Entry& entry) const;
  /// Puts such an entry back. `bytes_before` is that of its stamp, if that is known.
  Result<> restore(const Entry& entry, std::optional<uint64_t> bytes_before);
  /// Turns the holes within `range` into losses.
  void write_off(Range range);
  [[nodiscard]] std::string title() const;

  /// Whether it is written to fast enough to deserve a space of its own, and has none.
  [[nodiscard]] bool wants_own_space(uint64_t bytes_a_minute) const;
  void move_to_space(Space space);

  /// Both purge whole batches from the head, and stop at a cursor that holds.
  Result<> purge_bytes(uint64_t bytes);
  Result<> purge_before(Timestamp time, Duration slack);

  /// Stages the records that changed, and returns whether the log's own is among them.
  bool stage();
  /// Says that what was last staged is on disk.
  void confirm() { confirmed_ = writing_; }

  /// Stages the freeing of what is purged for good, if that is `least_bytes` or more.
  void sweep(uint64_t least_bytes);

 private:
  using Test = std::function<bool(const Stamp&)>;

  struct Extent {
    uint64_t head = 0;
    uint64_t head_bytes = 0;
    uint64_t tail = 0;
    uint64_t tail_bytes = 0;
  };

  [[nodiscard]] Extent extent() const {
    return {record_.head, record_.head_bytes, record_.tail, record_.tail_bytes};
  }
  /// The record, which the next commit stores.
  LogRecord& change();

  /// The batch with `offset` or else the next; past the last, a stamp of the tail.
  [[nodiscard]] Result<Stamp> stamp_at(uint64_t offset) const;

  /// The first batch that passes `test`, which later ones pass too; at most the one with `limit`.
  [[nodiscard]] Result<Stamp> search(uint64_t limit, const Test& test) const;
  Result<> purge_until(const Test& test);
  [[nodiscard]] Space space_of(uint64_t end) const;
  void put_fingerprint(const Stamp& stamp, const Batch& batch);
  void note_damage(uint64_t first, uint64_t end);
  void note_loss(uint64_t first, uint64_t end);
  /// Takes these offsets out of its holes and its losses.
  void forget_damage(Range range);
  /// Leaves out the first hole from `from` on, and all after it.
  void cut_at_hole(std::vector<Entry>& entries, uint64_t from) const;

  KeyValueStore& disk_;
  Staged& staged_;
  LogRecord record_;
  std::map<std::string, Cursor> cursors_;
  bool mends_;
  bool awaited_ = false;
  Extent writing_ = extent();
  Extent confirmed_ = extent();
  bool record_changed_ = false;
  uint64_t saved_commit_mark_ = record_.commit_mark;
  std::set<std::string> changed_cursors_;
  /// Those whose first state in this run is stored a second time. A cursor that damage takes falls
  /// back to it, and so repeats events where a new one might skip them.
  std::set<std::string> cursors_with_spare_;
  /// By cursor and node. They are only in memory, so all that was here before counts as reserved.
  std::map<std::pair<std::string, std::string>, uint64_t> reservations_;
  uint64_t inherited_end_ = record_.tail;
  uint64_t lost_before_ = record_.lost;
  Extent swept_;
  uint64_t fingerprints_swept_bytes_ = 0;
  Timestamp head_time_;  ///< No later than the oldest batch's commit.
  Timestamp rate_since_;
  uint64_t rate_bytes_ = 0;
};

}  // namespace weir::streams
