#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "messages/protocols/reply.hpp"
#include "persistence/streams/audit_counts.hpp"
#include "persistence/streams/deduplicator.hpp"
#include "persistence/streams/log.hpp"
#include "persistence/streams/recent_entries.hpp"

namespace weir::streams {

struct Settings {
  uint64_t recent_bytes = 8 * mib;

  /// Input is refused below this much free disk, which leaves room to drain and to recover.
  uint64_t reserve_bytes = 64 * mib;

  /// A producer that is silent for this long, and for its stream's retention, is forgotten.
  Duration dedup_horizon = 7 * 24h;
  uint32_t max_streams = 10'000;

  /// How many logs may have a space of their own.
  uint32_t own_spaces = 32;

  /// Whether other nodes may have what damage takes, and something asks them for it.
  bool mends = false;
};

/// All logs of one disk, and the group commit that writes their staged changes at once.
///
/// After any failure of the disk, memory may be ahead of it. The journal then refuses changes, goes
/// on serving what was committed, and is whole again after `open`.
class Journal {
 public:
  Journal(std::shared_ptr<KeyValueStore> disk, Settings settings)
      : disk_(std::move(disk)), settings_(std::move(settings)) {}
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;

  /// Opens the disk afresh and recovers from it. With a disk that can be read but not written this
  /// succeeds, and `failure` says why nothing can change.
  Result<> open(Timestamp now);

  /// Forgets what is staged, without doubting the disk.
  Result<> roll_back();
  Result<> close();
  [[nodiscard]] bool is_closed() const { return closed_; }

  /// See `KeyValueStore::snapshot`. A store that opens it knows that it has gone back in time.
  Result<> snapshot(const std::string& directory, Timestamp now);

  [[nodiscard]] const std::optional<Error>& failure() const { return failure_; }
  [[nodiscard]] Result<> writable() const { return failure_ ? fail(*failure_) : Result<>(); }

  /// Passes an outcome through, noting a failure of the disk. Callers are told to retry.
  template <class T>
  Result<T> checked(Result<T> outcome) {
    if (outcome || outcome.error().code == Code::invalid) return outcome;
    return fail(note_failure(outcome.error()));
  }

  /// Abandoned when the logs are loaded again, after which offsets may stand for other events.
  [[nodiscard]] const Attempt& session() const { return session_; }

  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] KeyValueStore& disk() { return *disk_; }
  [[nodiscard]] Staged& staged() { return staged_; }
  [[nodiscard]] Deduplicator& producers() { return producers_; }
  [[nodiscard]] AuditCounts& audit() { return audit_; }
  [[nodiscard]] RecentEntries& recent() { return recent_; }
  [[nodiscard]] std::map<uint32_t, Log>& logs() { return logs_; }
  [[nodiscard]] const std::map<StreamName, std::vector<Log*>>& streams() const { return streams_; }

  /// The logs of a stream, in order of partition; none if it does not exist.
  [[nodiscard]] const std::vector<Log*>& partitions(const StreamName& stream) const;
  /// Null if the stream has no such log.
  [[nodiscard]] Log* find_log(const StreamName& stream, const Id& id) const;

  /// Makes a new log the last partition of a stream, which need not exist yet.
  Log& create_log(const StreamName& stream, Id id);
  /// Makes a log the last partition of another stream.
  void move_log(Log& log, const StreamName& stream);
  /// How often that has been done.
  [[nodiscard]] uint64_t log_moves() const { return log_moves_; }
  /// Commits at once, with the removal of streams that have neither batches nor cursors.
  Result<> commit_without(const std::vector<StreamName>& removed);

  void append(Log& log, BatchPtr batch, PayloadPtr events, Timestamp now, bool relayed);
  void append_copy(Log& log, const Entry& entry);

  /// A stream's checkpoints are stored under the number of its first log.
  void put_checkpoints(const Log& first, const std::vector<Checkpoint>& checkpoints);
  Result<std::vector<Checkpoint>> checkpoints(const StreamName& stream, std::string_view prefix);
  /// The names and values of the records whose keys start with `prefix`.
  Result<std::vector<Checkpoint>> records(const std::string& prefix);

  void require_sync() { staged_.sync = true; }
  [[nodiscard]] bool has_staged() const;
  /// Of the batches that are staged or being written.
  [[nodiscard]] uint64_t unwritten_bytes() const { return staged_.batch_bytes + writing_.bytes; }

  /// Takes all that is staged. More can be staged before `end_commit`, but no other commit begun.
  std::shared_ptr<Commit> begin_commit();
  /// Writes it unless another thread has, and shows it to readers. Returns the streams that have
  /// more to read.
  Result<std::set<StreamName>> end_commit();
  [[nodiscard]] bool is_committing() const { return writing_.commit != nullptr; }
  Result<> commit();

  /// Syncs earlier commits that did not need it, and frees whatever is purged.
  Result<> sync_and_sweep();

 private:
  /// What takes effect in memory at the end of a commit.
  struct Pending {
    std::set<StreamName> streams;
    std::vector<std::pair<uint32_t, Entry>> entries;
    std::vector<Log*> logs;
    std::shared_ptr<Commit> commit;
    uint64_t bytes = 0;
  };

  /// Without a time, the disk is trusted to be as the last commit left it.
  Result<> load(std::optional<Timestamp> opened_at);
  void prepare_to_grow(Log& log);
  Error note_failure(const Error& error);

  std::shared_ptr<KeyValueStore> disk_;
  Settings settings_;
  Staged staged_;
  Pending next_;
  Pending writing_;
  bool unsynced_ = false;

  std::map<uint32_t, Log> logs_;
  std::map<StreamName, std::vector<Log*>> streams_;
  Deduplicator producers_{*disk_, staged_};
  AuditCounts audit_{*disk_, staged_};
  RecentEntries recent_{settings_.recent_bytes};
  Space next_space_ = first_own_space;
  uint64_t log_moves_ = 0;
  Attempt session_;
  std::optional<Error> failure_ = Error{Code::unavailable, "the store is not open"};
  bool closed_ = false;
};

}  // namespace weir::streams
