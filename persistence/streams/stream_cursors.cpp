// The part of StreamStore that creates and moves cursors.

#include <fmt/core.h>

#include "messages/base/text.hpp"
#include "persistence/streams/cursor_rules.hpp"
#include "persistence/streams/stream_store.hpp"

namespace weir {
namespace {

Log* find_partition(const std::vector<Log*>& logs, uint32_t partition) {
  for (Log* log : logs) {
    if (log->record().partition == partition) return log;
  }
  return nullptr;
}

/// Whether the position is in a later epoch than the log has, as on a primary that was replaced.
bool is_ahead_in_epoch(const Log& log, const Position& position) {
  return position.epoch > log.record().epochs.back().number;
}

/// The cursor after an edit other than removal, and the number of events that the edit concerns.
Result<std::pair<Cursor, uint64_t>> edited(const Log& log, Cursor cursor, const CursorEdit& edit) {
  uint64_t count = 0;
  if (edit.action == CursorEdit::Action::seek) {
    WEIR_LET(offset, log.locate(edit.target));
    if (offset < log.head()) {
      return fail(Code::invalid,
                  fmt::format("offset {} has been purged; the earliest is {}", offset, log.head()));
    }
    count = cursor_rules::seek(cursor, offset);
  } else if (edit.action == CursorEdit::Action::replay) {
    count = cursor_rules::replay(cursor, log.tail());
  } else if (edit.action == CursorEdit::Action::purge) {
    count = cursor_rules::purge(cursor, log.tail());
  } else {
    count = log.tail() - cursor.offset;
  }
  return std::pair(cursor, count);
}

Result<> check_group_count(const Log& log, const std::string& name) {
  constexpr size_t most_cursors = 1000;
  if (!is_group(name) || log.cursors().size() < most_cursors || log.cursors().contains(name))
    return {};
  return fail(
      Code::invalid,
      fmt::format("a stream may have {} groups; 'cursors delete' removes one", most_cursors));
}

}  // namespace

Error StreamStore::no_such_cursor(const CursorName& name) const {
  const std::vector<Log*>& logs = journal_.partitions(name.stream);
  if (logs.empty()) return no_such_stream(name.stream);
  std::vector<std::string> known;
  for (const auto& [other, cursor] : logs.front()->cursors()) known.push_back(other);
  return {Code::not_found, fmt::format("stream {} has no cursor {}; {}", quote(name.stream.name),
                                       quote(name.name), suggest(name.name, known))};
}

CursorSet StreamStore::cursors(const CursorName& name) const {
  CursorSet set;
  std::string essence;
  for (const Log* log : journal_.partitions(name.stream)) {
    const auto found = log->cursors().find(name.name);
    if (found == log->cursors().end()) continue;
    const Cursor& cursor = found->second;
    set.partitions.push_back({log->position(cursor.offset), cursor});
    for (const uint64_t part : {log->position(0).epoch, cursor.generation, cursor.limit}) {
      put_fixed(essence, part);
    }
  }
  if (!essence.empty()) set.stamp = checksum(essence) | 1U;
  return set;
}

Result<> StreamStore::open_cursor(const CursorName& name, CursorMode mode, const Start& start) {
  WEIR_LET(logs, find_or_create(name.stream, true));
  for (Log* log : logs) {
    const auto found = log->cursors().find(name.name);
    const bool exists = found != log->cursors().end();
    const bool claims = exists && found->second.copied && !is_group(name.name);
    if (exists && found->second.mode == mode && !claims) continue;
    WEIR_TRY(journal_.writable());
    // The primary may know where this sender was. Its cursors come with its checkpoints.
    if (!exists && name.stream.tier == Tier::mirror && !is_group(name.name)) {
      WEIR_LET(copied, checkpoints(name.stream, ""));
      if (copied.empty()) return fail(Code::stale, "the mirror has yet to catch up");
    }
    WEIR_TRY(check_group_count(*log, name.name));
    WEIR_LET(offset, journal_.checked(log->locate(start)));
    // A random generation sets it apart from earlier cursors of this name; the shift leaves room to
    // count up. A group's starts at 0 on every node, since its copies are compared.
    Cursor cursor = exists ? found->second
                           : Cursor{mode, offset, offset, offset,
                                    is_group(name.name) ? 0 : random_.next() >> 16U};
    cursor.mode = mode;
    cursor.copied = false;
    if (mode != CursorMode::replay) cursor.limit = 0;
    log->put_cursor(name.name, cursor);
    journal_.touch(*log);
    journal_.require_sync();
  }
  return {};
}

Result<> StreamStore::advance(const Advance& request, Timestamp now) {
  WEIR_TRY(journal_.writable());
  Log* log = find_partition(journal_.partitions(request.cursor.stream), request.partition);
  if (log == nullptr || !log->cursors().contains(request.cursor.name) || request.to > log->tail()) {
    return fail(Code::stale, "the cursor " + request.cursor.name + " is gone");
  }
  Cursor cursor = log->cursors().at(request.cursor.name);
  WEIR_LET(moved, cursor_rules::advance(cursor, request));
  if (!moved) return {};
  WEIR_TRY(store_dead_letters(request, now));
  // Alone this needs no sync: losing it to a power cut repeats a delivery, and loses nothing.
  log->put_cursor(request.cursor.name, cursor);
  journal_.touch(*log);
  if (policy_of(request.cursor.stream).keep_delivered) return {};
  return journal_.checked(log->purge_bytes(log->bytes()));
}

Result<> StreamStore::store_dead_letters(const Advance& request, Timestamp now) {
  if (request.dead_letters.empty()) return {};
  const StreamName stream = dead_letter_stream(request.cursor.name);
  uint64_t bytes = 0;
  for (const BatchPtr& batch : request.dead_letters) bytes += batch->bytes().size();
  WEIR_TRY(open_cursor({stream, request.cursor.name}, CursorMode::replay, Start()));
  // A replay that fails again frees as much as it adds, so a full stream must not stop it.
  if (stream != request.cursor.stream) {
    WEIR_TRY(check_disk_room(bytes));
    WEIR_TRY(make_room(stream, bytes));
  }
  for (const BatchPtr& batch : request.dead_letters) {
    WEIR_TRY(store_batch(*journal_.partitions(stream).front(), batch, nullptr, now));
  }
  journal_.require_sync();
  return {};
}

Result<> StreamStore::count_consumed(Log& log, const std::string& group, Range range,
                                     Timestamp now) {
  // A commit that covers more would hold up the store for too long.
  constexpr uint64_t most_read_bytes = 256 * mib;
  Read request{.max_bytes = 4 * mib, .until = range.end, .by_stored_size = true};
  for (uint64_t read_bytes = 0; range.first < range.end && read_bytes < most_read_bytes;
       read_bytes += request.max_bytes) {
    WEIR_LET(chunk, read_log(log, range.first, request));
    for (const Entry& entry : chunk.entries) {
      const auto begin = static_cast<uint32_t>(range.first - entry.first);
      const auto end = static_cast<uint32_t>(std::min(range.end, entry.end) - entry.first);
      range.first = entry.end;
      if (!entry.batch) continue;
      std::vector<MinuteCount> minutes = entry.batch->header().minutes;
      if (minutes.size() == 1) {
        minutes.front().count = end - begin;
      } else if (const auto events = end - begin < entry.batch->count()
                                         ? entry.inflate().value_or(nullptr)
                                         : nullptr) {
        minutes = count_by_minute(*events, begin, end);
      }
      WEIR_TRY(
          journal_.checked(journal_.audit().count_consumed(log.record().id, group, minutes, now)));
    }
  }
  return {};
}

Result<> StreamStore::settle(const CursorName& name, const std::vector<Stretch>& stretches,
                             Timestamp now) {
  WEIR_TRY(journal_.writable());
  for (const Stretch& stretch : stretches) {
    const Log* log = find_log(name.stream, stretch.end.log);
    if (name.stream.tier == Tier::mirror && (log == nullptr || log->tail() < stretch.end.offset ||
                                             is_ahead_in_epoch(*log, stretch.end))) {
      return fail(Code::stale, "the mirror does not have those events yet");
    }
  }
  for (const Stretch& stretch : stretches) {
    Log* log = find_log(name.stream, stretch.end.log);
    if (log == nullptr || is_ahead_in_epoch(*log, stretch.end)) continue;
    WEIR_TRY(check_group_count(*log, name.name));
    const uint64_t start = std::min(stretch.first, log->head());
    const auto known = log->cursors().find(name.name);
    Cursor cursor =
        known != log->cursors().end() ? known->second : Cursor{CursorMode::follow, start, start};
    for (const Range& fresh :
         cursor_rules::settle(cursor, {stretch.first, log->resolve(stretch.end)}, log->head())) {
      WEIR_TRY(count_consumed(*log, name.name, fresh, now));
    }
    log->put_cursor(name.name, cursor);
    journal_.touch(*log);
    journal_.require_sync();
  }
  return {};
}

Result<> StreamStore::commit_group(const CursorName& name, const std::vector<Position>& positions,
                                   Timestamp now) {
  WEIR_TRY(journal_.writable());
  if (journal_.partitions(name.stream).empty()) return fail(no_such_stream(name.stream));
  WEIR_TRY(open_cursor(name, CursorMode::follow, Start()));
  for (const Position& position : positions) {
    // A position in a log that is elsewhere, or has since been replaced, says nothing about these.
    Log* log = find_log(name.stream, position.log);
    if (log == nullptr) continue;
    Cursor cursor = log->cursors().at(name.name);
    WEIR_TRY(count_consumed(*log, name.name, {cursor.offset, log->resolve(position)}, now));
    cursor_rules::commit(cursor, log->resolve(position), log->head());
    log->put_cursor(name.name, cursor);
    journal_.touch(*log);
  }
  journal_.require_sync();
  return {};
}

Result<> StreamStore::start_group(const CursorName& name, const std::vector<Position>& positions) {
  WEIR_TRY(journal_.writable());
  for (const Position& position : positions) {
    Log* log = find_log(name.stream, position.log);
    if (log == nullptr) continue;
    WEIR_TRY(check_group_count(*log, name.name));
    const uint64_t offset = log->resolve(position);
    Cursor cursor{CursorMode::follow, offset, offset};
    if (const auto known = log->cursors().find(name.name); known != log->cursors().end()) {
      if (known->second.offset >= offset) continue;
      cursor_rules::seek(cursor = known->second, offset);
    }
    log->put_cursor(name.name, cursor);
    journal_.touch(*log);
    journal_.require_sync();
  }
  return {};
}

Result<uint64_t> StreamStore::rewind(const CursorName& name, const Position& to) {
  WEIR_TRY(journal_.writable());
  Log* log = find_partition(journal_.partitions(name.stream), to.partition);
  if (log == nullptr || !log->cursors().contains(name.name)) return 0;
  Cursor cursor = log->cursors().at(name.name);
  const uint64_t distance =
      cursor_rules::seek(cursor, std::min(cursor.offset, std::max(to.offset, log->head())));
  log->put_cursor(name.name, cursor);
  journal_.touch(*log);
  journal_.require_sync();
  return distance;
}

Result<uint64_t> StreamStore::rewind_to(const CursorName& name, const std::string& other) {
  uint64_t total = 0;
  for (const CursorSet::Member& goal : cursors({name.stream, other}).partitions) {
    WEIR_LET(distance, rewind(name, goal.position));
    total += distance;
  }
  return total;
}

Result<uint64_t> StreamStore::edit_cursor(const CursorName& name, const CursorEdit& edit) {
  WEIR_TRY(journal_.writable());
  std::vector<std::pair<Log*, Cursor>> outcomes;
  uint64_t total = 0;
  for (Log* log : journal_.partitions(name.stream)) {
    const auto found = log->cursors().find(name.name);
    if (found == log->cursors().end()) continue;
    if (edit.partition && *edit.partition != log->record().partition) continue;
    if (name.name == spool_cursor && edit.action == CursorEdit::Action::remove) {
      return fail(Code::invalid,
                  "a spool keeps its cursor; seek it to latest to drop what it holds");
    }
    const bool for_dead_letters =
        edit.action == CursorEdit::Action::replay || edit.action == CursorEdit::Action::purge;
    if (for_dead_letters != (found->second.mode == CursorMode::replay)) {
      return fail(Code::invalid,
                  "the cursor of dead letters is moved only by deadletters replay and purge");
    }
    WEIR_LET(outcome, journal_.checked(edited(*log, found->second, edit)));
    outcomes.emplace_back(log, outcome.first);
    total += outcome.second;
  }
  if (outcomes.empty() && edit.partition && cursors(name).stamp != 0) {
    return fail(Code::not_found, fmt::format("stream {} has no partition {}",
                                             quote(name.stream.name), *edit.partition));
  }
  if (outcomes.empty()) return fail(no_such_cursor(name));
  for (const auto& [log, cursor] : outcomes) {
    if (edit.action == CursorEdit::Action::remove) {
      log->remove_cursor(name.name);
    } else {
      log->put_cursor(name.name, cursor);
    }
    journal_.touch(*log);
    if (edit.action == CursorEdit::Action::purge) {
      WEIR_TRY(journal_.checked(log->purge_bytes(log->bytes())));
    }
  }
  journal_.require_sync();
  return total;
}

}  // namespace weir
