#include "persistence/streams/cursors.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "messages/base/lookup.hpp"
#include "messages/base/text.hpp"
#include "persistence/streams/cursor_rules.hpp"

namespace weir::streams {
namespace {

/// Applies an edit to a copy of a cursor. Returns the number of events that the edit concerns.
Result<uint64_t> apply_edit(const Log& log, Cursor& cursor, const CursorEdit& edit) {
  if (edit.action == CursorEdit::Action::remove) return log.tail() - cursor.offset;
  if (edit.action == CursorEdit::Action::replay) return cursor_rules::replay(cursor, log.tail());
  if (edit.action == CursorEdit::Action::purge) return cursor_rules::purge(cursor, log.tail());
  WEIR_LET(offset, log.locate(edit.target));
  if (offset >= log.head()) return cursor_rules::seek(cursor, offset);
  return fail(Code::invalid, "offset {} has been purged; the earliest is {}", offset, log.head());
}

/// Whether the position is in a later epoch than the log has, as on a primary that was replaced.
bool is_ahead_in_epoch(const Log& log, const Position& position) {
  return position.epoch > log.record().epochs.back().number;
}

/// Fails if a cursor of this name would be one group too many.
Result<> check_group_count(const Log& log, const std::string& name) {
  constexpr size_t most_cursors = 1000;
  if (!is_group(name) || log.cursors().size() < most_cursors || log.cursors().contains(name))
    return {};
  return fail(Code::invalid, "a stream may have {} groups; 'cursors delete' removes one",
              most_cursors);
}

}  // namespace

Log* Cursors::log_with(const CursorName& name, uint32_t partition) const {
  for (Log* log : journal_.partitions(name.stream)) {
    if (log->record().partition == partition && log->cursors().contains(name.name)) return log;
  }
  return nullptr;
}

Error Cursors::no_such_cursor(const CursorName& name) const {
  const std::vector<Log*>& logs = journal_.partitions(name.stream);
  if (logs.empty()) return catalog_.no_such_stream(name.stream);
  const std::vector<std::string> known = keys_of(logs.front()->cursors());
  return {Code::not_found, fmt::format("stream {} has no cursor {}; {}", quote(name.stream.name),
                                       quote(name.name), suggest(name.name, known))};
}

CursorSet Cursors::find(const CursorName& name) const {
  CursorSet set;
  std::string stamped;
  for (const Log* log : journal_.partitions(name.stream)) {
    const Cursor* cursor = log->find_cursor(name.name);
    if (cursor == nullptr) continue;
    set.partitions.push_back({log->position(cursor->offset), *cursor});
    for (const uint64_t part :
         {log->record().epochs.back().number, cursor->generation, cursor->limit})
      put_fixed(stamped, part);
  }
  if (!stamped.empty()) set.stamp = checksum(stamped) | 1U;
  return set;
}

Result<> Cursors::open(const CursorName& name, CursorMode mode, const Start& start) {
  WEIR_LET(logs, catalog_.find_or_create(name.stream, true));
  for (Log* log : logs) {
    const Cursor* found = log->find_cursor(name.name);
    const bool exists = found != nullptr;
    const bool claims = exists && found->copied && !is_group(name.name);
    if (exists && found->mode == mode && !claims) continue;
    WEIR_TRY(journal_.writable());
    // The primary may know where this sender was. Its cursors come with its checkpoints.
    if (!exists && name.stream.tier == Tier::mirror && !is_group(name.name)) {
      WEIR_LET(copied, journal_.checkpoints(name.stream, ""));
      if (copied.empty()) return fail(Code::stale, "the mirror has yet to catch up");
    }
    WEIR_TRY(check_group_count(*log, name.name));
    WEIR_LET(offset, journal_.checked(log->locate(start)));
    // A random generation sets it apart from earlier cursors of this name; the shift leaves room to
    // count up. A group's starts at 0 on every node, since its copies are compared.
    Cursor cursor = exists ? *found
                           : Cursor{mode, offset, offset, offset,
                                    is_group(name.name) ? 0 : random_.next() >> 16U};
    cursor.mode = mode;
    cursor.copied = false;
    if (mode != CursorMode::replay) cursor.limit = 0;
    log->put_cursor(name.name, cursor);
    journal_.require_sync();
  }
  return {};
}

Result<> Cursors::advance(const Advance& request, Timestamp now) {
  WEIR_TRY(journal_.writable());
  Log* log = log_with(request.cursor, request.partition);
  if (log == nullptr) return fail(Code::stale, "the cursor " + request.cursor.name + " is gone");
  if (log->resolve({request.partition, log->record().id, request.epoch, request.to}) != request.to)
    return fail(Code::stale, "the events that " + request.cursor.name + " has read are gone");
  Cursor cursor = log->cursors().at(request.cursor.name);
  WEIR_LET(moved, cursor_rules::advance(cursor, request));
  if (!moved) return {};
  if (!request.dead_letters.empty()) {
    const std::string& name = request.cursor.name;
    WEIR_TRY(open({dead_letter_stream(name), name}, CursorMode::replay));
    WEIR_TRY(appender_.append_dead_letters(request, now));
  }
  // Alone this needs no sync: losing it to a power cut repeats a delivery, and loses nothing.
  log->put_cursor(request.cursor.name, cursor);
  if (catalog_.policy_of(request.cursor.stream).keep_delivered) return {};
  return journal_.checked(log->purge_bytes(log->bytes()));
}

Result<> Cursors::place(const CursorName& name, CursorMode mode,
                        const std::vector<Position>& positions) {
  WEIR_TRY(journal_.writable());
  WEIR_TRY(open(name, mode));
  for (const Position& position : positions) {
    Log* log = journal_.find_log(name.stream, position.log);
    if (log == nullptr) continue;
    Cursor cursor = log->cursors().at(name.name);
    if (log->resolve(position) == cursor.offset) continue;
    // Backwards too: a reader that was wiped needs all of it again.
    cursor_rules::commit(cursor, log->resolve(position), log->head());
    log->put_cursor(name.name, cursor);
    // It is not moved again until more events come.
    journal_.require_sync();
  }
  return {};
}

Result<uint64_t> Cursors::rewind(const CursorName& name, const Position& to) {
  WEIR_TRY(journal_.writable());
  Log* log = log_with(name, to.partition);
  if (log == nullptr) return 0;
  Cursor cursor = log->cursors().at(name.name);
  const uint64_t distance =
      cursor_rules::seek(cursor, std::min(cursor.offset, std::max(to.offset, log->head())));
  log->put_cursor(name.name, cursor);
  journal_.require_sync();
  return distance;
}

Result<uint64_t> Cursors::rewind_to(const CursorName& name, const std::string& other) {
  uint64_t total = 0;
  for (const CursorSet::Member& goal : find({name.stream, other}).partitions) {
    WEIR_LET(distance, rewind(name, goal.position));
    total += distance;
  }
  return total;
}

Result<uint64_t> Cursors::edit(const CursorName& name, const CursorEdit& change) {
  WEIR_TRY(journal_.writable());
  std::vector<std::pair<Log*, Cursor>> outcomes;
  uint64_t total = 0;
  for (Log* log : journal_.partitions(name.stream)) {
    const Cursor* found = log->find_cursor(name.name);
    if (found == nullptr) continue;
    if (change.partition && *change.partition != log->record().partition) continue;
    if (name.name == spool_cursor && change.action == CursorEdit::Action::remove) {
      return fail(Code::invalid,
                  "a spool keeps its cursor; seek it to latest to drop what it holds");
    }
    const bool for_dead_letters =
        change.action == CursorEdit::Action::replay || change.action == CursorEdit::Action::purge;
    if (for_dead_letters != (found->mode == CursorMode::replay)) {
      return fail(Code::invalid,
                  "the cursor of dead letters is moved only by deadletters replay and purge");
    }
    Cursor& edited = outcomes.emplace_back(log, *found).second;
    WEIR_LET(count, journal_.checked(apply_edit(*log, edited, change)));
    total += count;
  }
  if (outcomes.empty() && change.partition && find(name).stamp != 0) {
    return fail(Code::not_found, "stream {} has no partition {}", quote(name.stream.name),
                *change.partition);
  }
  if (outcomes.empty()) return fail(no_such_cursor(name));
  for (const auto& [log, cursor] : outcomes) {
    if (change.action == CursorEdit::Action::remove) {
      log->remove_cursor(name.name);
    } else {
      log->put_cursor(name.name, cursor);
    }
    if (change.action == CursorEdit::Action::purge) {
      WEIR_TRY(journal_.checked(log->purge_bytes(log->bytes())));
    }
  }
  journal_.require_sync();
  return total;
}

Result<Log*> Cursors::log_of(const Share& share) const {
  Log* log = log_with(share.cursor, share.partition);
  if (log != nullptr && log->find_cursor(share.cursor.name)->generation == share.generation)
    return log;
  return fail(Code::stale, "the cursor " + share.cursor.name + " has been moved");
}

Result<uint64_t> Cursors::reserve(const Share& share, const std::string& node, uint64_t end) {
  WEIR_LET(log, log_of(share));
  end = std::min(end, log->readable_end());
  log->reserve(share.cursor.name, node, end);
  return end;
}

Result<uint64_t> Cursors::seize(const Share& share, const std::string& node) {
  WEIR_TRY(journal_.writable());
  WEIR_LET(log, log_of(share));
  Cursor cursor = *log->find_cursor(share.cursor.name);
  ++cursor.generation;
  log->put_cursor(share.cursor.name, cursor);
  journal_.require_sync();
  return log->reserved_by_others(share.cursor.name, node);
}

Result<> Cursors::start_group(const CursorName& name, const std::vector<Position>& positions) {
  WEIR_TRY(journal_.writable());
  for (const Position& position : positions) {
    Log* log = journal_.find_log(name.stream, position.log);
    if (log == nullptr) continue;
    WEIR_TRY(check_group_count(*log, name.name));
    const uint64_t offset = log->resolve(position);
    Cursor cursor{CursorMode::follow, offset, offset};
    if (const Cursor* known = log->find_cursor(name.name); known != nullptr) {
      if (known->offset >= offset) continue;
      cursor_rules::seek(cursor = *known, offset);
    }
    log->put_cursor(name.name, cursor);
    journal_.require_sync();
  }
  return {};
}

Result<> Cursors::commit_group(const CursorName& name, const std::vector<Position>& positions,
                               Timestamp now) {
  WEIR_TRY(journal_.writable());
  if (journal_.partitions(name.stream).empty()) return fail(catalog_.no_such_stream(name.stream));
  WEIR_TRY(open(name, CursorMode::follow));
  for (const Position& position : positions) {
    // A position in a log that is elsewhere, or has since been replaced, says nothing about these.
    Log* log = journal_.find_log(name.stream, position.log);
    if (log == nullptr) continue;
    Cursor cursor = log->cursors().at(name.name);
    WEIR_TRY(count_consumed(*log, name.name, {cursor.offset, log->resolve(position)}, now));
    cursor_rules::commit(cursor, log->resolve(position), log->head());
    log->put_cursor(name.name, cursor);
  }
  journal_.require_sync();
  return {};
}

Result<Cursor> Cursors::settle(const CursorName& name, const std::vector<OffsetRange>& stretches,
                               const std::optional<Cursor>& original, Timestamp now) {
  WEIR_TRY(journal_.writable());
  for (const OffsetRange& stretch : stretches) {
    const Log* log = journal_.find_log(name.stream, stretch.end.log);
    if (name.stream.tier == Tier::mirror && (log == nullptr || log->tail() < stretch.end.offset ||
                                             is_ahead_in_epoch(*log, stretch.end))) {
      return fail(Code::stale, "the mirror does not have those events yet");
    }
  }
  for (const OffsetRange& stretch : stretches) {
    Log* log = journal_.find_log(name.stream, stretch.end.log);
    if (log == nullptr || is_ahead_in_epoch(*log, stretch.end)) continue;
    WEIR_TRY(check_group_count(*log, name.name));
    const uint64_t first = std::min(stretch.first, log->head());
    const Cursor* known = log->find_cursor(name.name);
    Cursor cursor = known != nullptr ? *known : Cursor{CursorMode::follow, first, first};
    for (const Range& fresh :
         cursor_rules::settle(cursor, {stretch.first, log->resolve(stretch.end)}, log->head())) {
      WEIR_TRY(count_consumed(*log, name.name, fresh, now));
    }
    log->put_cursor(name.name, cursor);
    journal_.require_sync();
  }
  if (original && name.stream.tier == Tier::mirror) WEIR_TRY(follow_reset(name, *original));
  const CursorSet set = find(name);
  return set.partitions.empty() ? Cursor() : set.partitions.front().cursor;
}

Result<> Cursors::follow_reset(const CursorName& name, Cursor theirs) {
  for (Log* log : journal_.partitions(name.stream)) {
    const Cursor* own = log->find_cursor(name.name);
    if (own == nullptr || own->generation >= theirs.generation) continue;
    if (!cursor_rules::fits(theirs, log->tail()))
      return fail(Code::stale, "the mirror does not have those events yet");
    theirs.copied = own->copied;
    log->put_cursor(name.name, theirs);
  }
  return {};
}

Result<> Cursors::count_consumed(Log& log, const std::string& group, Range range, Timestamp now) {
  // A commit that covers more would hold up the store for too long.
  constexpr uint64_t most_read_bytes = 256 * mib;
  const ReadLimit limit{.until = range.end, .max_bytes = 4 * mib, .by_stored_size = true};
  for (uint64_t read_bytes = 0; range.first < range.end && read_bytes < most_read_bytes;
       read_bytes += limit.max_bytes) {
    WEIR_LET(chunk, reader_.read(log, range.first, limit));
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

}  // namespace weir::streams
