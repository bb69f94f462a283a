#include "persistence/streams/journal.hpp"

#include <algorithm>

#include "persistence/streams/keys.hpp"
#include "persistence/streams/recovery.hpp"

namespace weir {
namespace {

/// A log that stores this much in a minute gets a space of its own.
constexpr uint64_t busy_bytes = 1 * mib;

/// Between calls of `settle`, purged batches are freed in steps of this size.
constexpr uint64_t sweep_bytes = 2 * mib;

uint32_t partition_after(const std::vector<Log*>& logs) {
  return logs.empty() ? 0 : logs.back()->record().partition + 1;
}

}  // namespace

Result<> Journal::open(Timestamp now) {
  Result<> opened;
  // Reading the records can come upon damage, which the second opening mends.
  for (int round = 0; round < 2; ++round) {
    opened = disk_.open().and_then([&] { return load(now); });
    if (opened || opened.error().code != Code::damaged) break;
  }
  return checked(opened);
}

Result<> Journal::roll_back() {
  if (failure_ || !has_staged()) return {};
  return checked(load(std::nullopt));
}

Result<> Journal::load(std::optional<Timestamp> opened_at) {
  WEIR_LET(recovered, recover_logs(disk_, opened_at));
  changes_.clear();
  touched_.clear();
  appended_.clear();
  streams_.clear();
  staged_bytes_ = 0;
  producers_.reset();
  audit_.reset();
  recent_.forget_before(Timestamp::max());
  logs_ = std::move(recovered);
  for (auto& [number, log] : logs_) {
    streams_[log.record().stream].push_back(&log);
    next_space_ = std::max(next_space_, log.record().space + 1);
    touch(log);
  }
  for (auto& [name, partitions] : streams_) {
    std::stable_sort(partitions.begin(), partitions.end(), [](const Log* left, const Log* right) {
      return left->record().partition < right->record().partition;
    });
  }
  failure_.reset();
  sync_required_ = true;
  // The new epochs come first, since the old mark says how far they must leap. If any of this
  // fails, the logs can still be read.
  std::ignore =
      commit()
          .and_then([&](const auto&) { return checked(disk_.write_mark(state_mark, "open")); })
          .and_then([&] { return checked(disk_.sync_marks()); });
  return {};
}

Result<> Journal::close() {
  require_sync();
  WEIR_TRY(commit());
  WEIR_TRY(checked(disk_.sync_marks()));
  failure_ = Error{Code::unavailable, "the node is stopping"};
  WEIR_TRY(disk_.write_mark(state_mark, closed_cleanly));
  return disk_.sync_marks();
}

Result<> Journal::writable() const {
  if (failure_) return fail(*failure_);
  return {};
}

Error Journal::note_failure(const Error& error) {
  Error retryable{error.code == Code::full ? Code::full : Code::unavailable, error.message};
  if (!failure_) failure_ = retryable;
  return retryable;
}

const std::vector<Log*>& Journal::partitions(const StreamName& stream) const {
  static const std::vector<Log*> none;
  const auto found = streams_.find(stream);
  return found == streams_.end() ? none : found->second;
}

Log& Journal::create_log(const StreamName& stream, const std::string& site, Id id) {
  const uint32_t partition = partition_after(partitions(stream));
  const uint32_t number = logs_.empty() ? state_mark + 1 : logs_.rbegin()->first + 1;
  const LogRecord record{
      .number = number, .stream = stream, .site = site, .partition = partition, .id = id};
  Log& log =
      logs_.try_emplace(number, disk_, record, std::map<std::string, Cursor>()).first->second;
  log.start_epoch();
  streams_[stream].push_back(&log);
  touch(log);
  sync_required_ = marks_sync_required_ = true;
  return log;
}

void Journal::move_log(Log& log, const StreamName& stream) {
  const auto old = streams_.find(log.record().stream);
  std::erase(old->second, &log);
  if (old->second.empty()) streams_.erase(old);
  std::vector<Log*>& others = streams_[stream];
  log.rename(stream, partition_after(others));
  others.push_back(&log);
  copied_to_.insert(stream);
  moved_ = true;
  touch(log);
  sync_required_ = marks_sync_required_ = true;
}

void Journal::isolate_if_busy(Log& log, uint32_t own_spaces) {
  if (log.wants_own_space(busy_bytes) && next_space_ < first_own_space + own_spaces) {
    log.move_to_space(next_space_++);
  }
}

void Journal::append_copy(Log& log, const Entry& entry, uint32_t own_spaces) {
  isolate_if_busy(log, own_spaces);
  if (entry.batch) staged_bytes_ += entry.batch->bytes().size();
  log.append_copy(entry, changes_);
  copied_to_.insert(log.record().stream);
  touch(log);
}

void Journal::append(Log& log, BatchPtr batch, PayloadPtr events, Timestamp now,
                     uint32_t own_spaces) {
  isolate_if_busy(log, own_spaces);
  staged_bytes_ += batch->bytes().size();
  appended_.emplace_back(&log, log.append(std::move(batch), std::move(events), now, changes_));
  touch(log);
}

void Journal::put_checkpoints(const Log& first, const std::vector<Checkpoint>& checkpoints) {
  for (const Checkpoint& checkpoint : checkpoints) {
    changes_.push_back(
        {records_space,
         keys::record(keys::Record::checkpoint, first.record().number, checkpoint.key),
         checkpoint.value});
  }
}

Result<std::set<StreamName>> Journal::commit() {
  WEIR_TRY(writable());
  std::vector<Log*> changed;
  for (const uint32_t number : std::exchange(touched_, {})) {
    if (Log& log = logs_.at(number); log.stage(changes_)) changed.push_back(&log);
  }
  // Neither a mark nor a dropped table may get ahead of the cursors that allowed the purge.
  if (std::any_of(changed.begin(), changed.end(), std::mem_fn(&Log::purged))) require_sync();
  producers_.stage(changes_);
  audit_.stage(changes_);
  staged_bytes_ = 0;
  auto appended = std::exchange(appended_, {});
  WEIR_TRY(
      checked(write(std::exchange(changes_, {}), changed, std::exchange(sync_required_, false))));
  std::set<StreamName> grown = std::exchange(copied_to_, {});
  for (Log* log : changed) log->confirm();
  for (auto& [log, entry] : appended) {
    grown.insert(log->record().stream);
    recent_.add(log->record().number, std::move(entry));
  }
  return grown;
}

Result<> Journal::write(const std::vector<Change>& changes, const std::vector<Log*>& changed,
                        bool sync) {
  if (!changes.empty() || (sync && unsynced_)) {
    WEIR_TRY(disk_.write(changes, sync));
    unsynced_ = !sync;
  }
  // After the write and before any acknowledgement: so a mark is never ahead of what was committed,
  // and short of a power loss never behind what was acknowledged.
  for (const Log* log : changed) WEIR_TRY(disk_.write_mark(log->record().number, log->mark()));
  if (std::exchange(marks_sync_required_, false)) WEIR_TRY(disk_.sync_marks());
  if (!unsynced_) {
    for (Log* log : changed) log->sweep(sweep_bytes);
  }
  return {};
}

Result<> Journal::settle() {
  require_sync();
  WEIR_TRY(commit());
  for (auto& [number, log] : logs_) log.sweep(0);
  return {};
}

}  // namespace weir
