#include "persistence/streams/journal.hpp"

#include <algorithm>

#include "persistence/streams/keys.hpp"
#include "persistence/streams/recovery.hpp"

namespace weir::streams {
namespace {

/// A log that stores this much in a minute gets a space of its own.
constexpr uint64_t busy_bytes = 1 * mib;

/// Between calls of `sync_and_sweep`, purged batches are freed in steps of this size.
constexpr uint64_t sweep_bytes = 2 * mib;

uint32_t partition_after(const std::vector<Log*>& logs) {
  return logs.empty() ? 0 : logs.back()->record().partition + 1;
}

}  // namespace

Result<> Journal::open(Timestamp now) {
  std::exchange(session_, {}).abandon();
  Result<> opened;
  // Reading the records can come upon damage, which the second opening mends.
  for (int round = 0; round < 2; ++round) {
    opened = disk_->open().and_then([&] { return load(now); });
    if (opened || opened.error().code != Code::damaged) break;
  }
  return checked(opened);
}

Result<> Journal::roll_back() {
  if (failure_ || !has_staged()) return {};
  std::exchange(session_, {}).abandon();
  return checked(load(std::nullopt));
}

Result<> Journal::load(std::optional<Timestamp> opened_at) {
  staged_ = {};
  next_ = {};
  WEIR_LET(recovered, recover_logs(*disk_, staged_, opened_at, settings_.mends));
  streams_.clear();
  producers_.reset();
  audit_.reset();
  recent_.forget_before(Timestamp::max());
  logs_ = std::move(recovered);
  for (auto& [number, log] : logs_) {
    streams_[log.record().stream].push_back(&log);
    next_space_ = std::max(next_space_, log.record().space + 1);
  }
  for (auto& [name, partitions] : streams_)
    std::ranges::stable_sort(partitions, {},
                             [](const Log* log) { return log->record().partition; });
  failure_.reset();
  require_sync();
  // The new epochs come first, since the old mark says how far they must leap. If any of this
  // fails, the logs can still be read.
  std::ignore = commit()
                    .and_then([&] { return checked(disk_->write_mark(state_mark, "open")); })
                    .and_then([&] { return checked(disk_->sync_marks()); });
  return {};
}

Result<> Journal::close() {
  if (std::exchange(closed_, true)) return {};
  require_sync();
  WEIR_TRY(commit());
  WEIR_TRY(checked(disk_->sync_marks()));
  failure_ = Error{Code::unavailable, "the node is stopping"};
  WEIR_TRY(disk_->write_mark(state_mark, closed_cleanly));
  return disk_->sync_marks();
}

Result<> Journal::snapshot(const std::string& directory, Timestamp now) {
  WEIR_TRY(writable());
  WEIR_LET(marks, disk_->read_marks());
  marks.at(state_mark) = backup_mark(now);
  return disk_->snapshot(directory, marks);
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

Log* Journal::find_log(const StreamName& stream, const Id& id) const {
  for (Log* log : partitions(stream)) {
    if (log->record().id == id) return log;
  }
  return nullptr;
}

Log& Journal::create_log(const StreamName& stream, Id id) {
  const uint32_t number = logs_.empty() ? state_mark + 1 : logs_.rbegin()->first + 1;
  const LogRecord record{number, stream, partition_after(partitions(stream)), id};
  Log& log = logs_.emplace(number, Log(*disk_, staged_, record, {}, settings_.mends)).first->second;
  log.start_epoch();
  streams_[stream].push_back(&log);
  staged_.sync = staged_.sync_marks = true;
  return log;
}

void Journal::move_log(Log& log, const StreamName& stream) {
  const auto old = streams_.find(log.record().stream);
  std::erase(old->second, &log);
  if (old->second.empty()) streams_.erase(old);
  std::vector<Log*>& others = streams_[stream];
  log.rename(stream, partition_after(others));
  others.push_back(&log);
  ++log_moves_;
  next_.streams.insert(stream);
  staged_.sync = staged_.sync_marks = true;
}

Result<> Journal::commit_without(const std::vector<StreamName>& removed) {
  std::vector<uint32_t> numbers;
  for (const StreamName& stream : removed) {
    for (const Log* log : partitions(stream)) numbers.push_back(log->record().number);
  }
  for (const uint32_t number : numbers) {
    staged_.put(keys::record(keys::Record::log, number), std::nullopt);
    // The mark goes first, since recovery rebuilds a log from it.
    WEIR_TRY(checked(disk_->write_mark(number, "")));
  }
  WEIR_TRY(checked(disk_->sync_marks()));
  require_sync();
  WEIR_TRY(commit());
  for (const StreamName& stream : removed) streams_.erase(stream);
  for (const uint32_t number : numbers) logs_.erase(number);
  return {};
}

void Journal::prepare_to_grow(Log& log) {
  if (log.wants_own_space(busy_bytes) && next_space_ < first_own_space + settings_.own_spaces)
    log.move_to_space(next_space_++);
  next_.streams.insert(log.record().stream);
}

void Journal::append(Log& log, BatchPtr batch, PayloadPtr events, Timestamp now, bool relayed) {
  prepare_to_grow(log);
  next_.entries.emplace_back(log.record().number,
                             log.append(std::move(batch), std::move(events), now, relayed));
}

void Journal::append_copy(Log& log, const Entry& entry) {
  prepare_to_grow(log);
  log.append_copy(entry);
}

void Journal::put_checkpoints(const Log& first, const std::vector<Checkpoint>& checkpoints) {
  for (const auto& [key, value] : checkpoints)
    staged_.put(keys::record(keys::Record::checkpoint, first.record().number, key), value);
}

Result<std::vector<Checkpoint>> Journal::checkpoints(const StreamName& stream,
                                                     std::string_view prefix) {
  // After a failed write, what the disk says now may not be what it says once reopened. For the
  // control plane either will do, and a node on a full disk must still know its mesh.
  if (!is_control(stream)) WEIR_TRY(writable());
  const std::vector<Log*>& logs = partitions(stream);
  if (logs.empty()) return std::vector<Checkpoint>();
  return records(keys::record(keys::Record::checkpoint, logs.front()->record().number, prefix));
}

Result<std::vector<Checkpoint>> Journal::records(const std::string& prefix) {
  std::vector<Checkpoint> found;
  const auto keep = [&](std::string_view key, std::string_view value) {
    found.push_back({std::string(keys::name_in(key)), std::string(value)});
    return true;
  };
  WEIR_TRY(checked(disk_->scan(records_space, prefix, prefix + '\xFF', keep)));
  return found;
}

bool Journal::has_staged() const {
  return !staged_.logs.empty() || !staged_.changes.empty() || staged_.sync || audit_.has_changes();
}

std::shared_ptr<Commit> Journal::begin_commit() {
  require(!is_committing(), "one commit is written at a time");
  writing_ = std::exchange(next_, {});
  for (const uint32_t number : staged_.logs) {
    const auto log = logs_.find(number);
    if (log != logs_.end() && log->second.stage()) writing_.logs.push_back(&log->second);
  }
  producers_.stage();
  audit_.stage();
  unsynced_ = unsynced_ || !staged_.changes.empty();
  staged_.sync = staged_.sync && std::exchange(unsynced_, false);
  writing_.bytes = staged_.batch_bytes;
  return writing_.commit = std::make_shared<Commit>(*disk_, std::exchange(staged_, {}), failure_);
}

Result<std::set<StreamName>> Journal::end_commit() {
  Pending written = std::exchange(writing_, {});
  WEIR_TRY(checked(written.commit->write()));
  producers_.confirm();
  audit_.confirm();
  for (Log* log : written.logs) {
    log->confirm();
    log->sweep(sweep_bytes);
  }
  for (auto& [log, entry] : written.entries) recent_.add(log, std::move(entry));
  return std::move(written.streams);
}

Result<> Journal::commit() {
  begin_commit();
  return end_commit().map([](const auto&) {});
}

Result<> Journal::sync_and_sweep() {
  for (auto& [number, log] : logs_) log.save_commit_mark();
  require_sync();
  WEIR_TRY(commit());
  for (auto& [number, log] : logs_) log.sweep(0);
  return commit();
}

}  // namespace weir::streams
