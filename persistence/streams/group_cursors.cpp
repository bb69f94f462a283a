#include "persistence/streams/group_cursors.hpp"

#include <algorithm>

#include "persistence/streams/cursor_rules.hpp"

namespace weir::streams {
namespace {

/// Whether the position is in a later epoch than the log has, as on a primary that was replaced.
bool is_ahead_in_epoch(const Log& log, const Position& position) {
  return position.epoch > log.record().epochs.back().number;
}

}  // namespace

Result<> GroupCursors::start(const CursorName& name, const std::vector<Position>& positions) {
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

Result<> GroupCursors::commit(const CursorName& name, const std::vector<Position>& positions,
                              Timestamp now) {
  WEIR_TRY(journal_.writable());
  if (journal_.partitions(name.stream).empty()) return fail(catalog_.no_such_stream(name.stream));
  WEIR_TRY(cursors_.open(name, CursorMode::follow));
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

Result<Cursor> GroupCursors::settle(const CursorName& name,
                                    const std::vector<OffsetRange>& stretches,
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
  const CursorSet set = cursors_.find(name);
  return set.partitions.empty() ? Cursor() : set.partitions.front().cursor;
}

Result<> GroupCursors::follow_reset(const CursorName& name, Cursor theirs) {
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

Result<> GroupCursors::count_consumed(Log& log, const std::string& group, Range range,
                                      Timestamp now) {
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
