#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "persistence/streams/audit_book.hpp"
#include "persistence/streams/deduplicator.hpp"
#include "persistence/streams/log.hpp"
#include "persistence/streams/recent_entries.hpp"

namespace weir {

/// All logs of one disk, and the group commit that writes their staged changes at once.
///
/// After any failure of the disk, memory may be ahead of it. The journal then refuses changes, goes
/// on serving what was committed, and is whole again after `open`.
class Journal {
 public:
  Journal(KeyValueStore& disk, uint64_t recent_bytes)
      : disk_(disk), producers_(disk), recent_(recent_bytes) {}

  /// Opens the disk afresh and recovers from it. With a disk that can be read but not written this
  /// succeeds, and `failure` says why nothing can change.
  Result<> open(Timestamp now);

  /// Forgets what is staged, without doubting the disk.
  Result<> roll_back();
  Result<> close();

  [[nodiscard]] const std::optional<Error>& failure() const { return failure_; }
  [[nodiscard]] Result<> writable() const;

  /// Passes an outcome through, noting a failure of the disk. Callers are told to retry.
  template <class T>
  Result<T> checked(Result<T> outcome) {
    if (outcome || outcome.error().code == Code::invalid) return outcome;
    return fail(note_failure(outcome.error()));
  }

  [[nodiscard]] std::map<uint32_t, Log>& logs() { return logs_; }
  [[nodiscard]] Deduplicator& producers() { return producers_; }
  [[nodiscard]] AuditBook& audit() { return audit_; }
  /// Whether a log has moved to another stream since the last call.
  bool take_moved() { return std::exchange(moved_, false); }
  [[nodiscard]] RecentEntries& recent() { return recent_; }

  /// The logs of a stream, in order of partition; none if it does not exist.
  [[nodiscard]] const std::vector<Log*>& partitions(const StreamName& stream) const;
  [[nodiscard]] const std::map<StreamName, std::vector<Log*>>& streams() const { return streams_; }

  /// Makes a new log the last partition of a stream, which need not exist yet.
  Log& create_log(const StreamName& stream, const std::string& site, Id id);

  /// Makes a log the last partition of another stream.
  void move_log(Log& log, const StreamName& stream);
  void append_copy(Log& log, const Entry& entry, uint32_t own_spaces);
  /// Stages a batch. A log that proves busy gets one of `own_spaces` to itself.
  void append(Log& log, BatchPtr batch, PayloadPtr events, Timestamp now, uint32_t own_spaces);

  /// Stages a stream's checkpoints, which are stored under the number of its first log.
  void put_checkpoints(const Log& first, const std::vector<Checkpoint>& checkpoints);

  /// Includes a log's changes in the next commit.
  void touch(Log& log) { touched_.insert(log.record().number); }
  [[nodiscard]] std::vector<Change>& changes() { return changes_; }
  void require_sync() { sync_required_ = true; }

  [[nodiscard]] bool has_staged() const {
    return !touched_.empty() || !changes_.empty() || audit_.has_staged();
  }
  [[nodiscard]] uint64_t staged_bytes() const { return staged_bytes_; }

  /// One write for all that is staged. Returns the streams that have grown.
  Result<std::set<StreamName>> commit();

  /// Syncs earlier commits that did not need it, and frees whatever is purged.
  Result<> settle();

 private:
  /// Without a time, the disk is trusted to be as the last commit left it.
  Result<> load(std::optional<Timestamp> opened_at);
  void isolate_if_busy(Log& log, uint32_t own_spaces);
  Result<> write(const std::vector<Change>& changes, const std::vector<Log*>& changed, bool sync);
  Error note_failure(const Error& error);

  KeyValueStore& disk_;
  std::map<uint32_t, Log> logs_;
  std::map<StreamName, std::vector<Log*>> streams_;
  Deduplicator producers_;
  AuditBook audit_{disk_};
  bool moved_ = false;
  RecentEntries recent_;
  Space next_space_ = first_own_space;
  std::optional<Error> failure_ = Error{Code::unavailable, "the store is not open"};

  std::vector<Change> changes_;
  std::set<uint32_t> touched_;
  std::set<StreamName> copied_to_;
  std::vector<std::pair<Log*, Entry>> appended_;
  uint64_t staged_bytes_ = 0;
  bool sync_required_ = false;
  bool marks_sync_required_ = false;
  bool unsynced_ = false;
};

}  // namespace weir
