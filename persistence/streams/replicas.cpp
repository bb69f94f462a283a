#include "persistence/streams/replicas.hpp"

#include <algorithm>

#include "persistence/streams/cursor_rules.hpp"
#include "persistence/streams/epochs.hpp"

namespace weir::streams {
namespace {

StreamName in_tier(const StreamName& stream, Tier tier) {
  return {stream.name, stream.tenant, tier};
}

bool is_mirror_cursor(const std::string& name, const Cursor& /*cursor*/) {
  return !mirror_in(name).empty();
}

/// A group's cursor once another copy's is merged into it; nothing if it stays as it is. A reset
/// wins over what was committed before it. Otherwise both sides' progress counts.
std::optional<Cursor> merged_group(const Log& log, const std::string& name, const Cursor& theirs) {
  const Cursor* known = log.find_cursor(name);
  if (known == nullptr || theirs.generation > known->generation) {
    return cursor_rules::fits(theirs, log.tail()) ? std::optional(theirs) : std::nullopt;
  }
  if (theirs.generation < known->generation) return std::nullopt;

  Cursor cursor = *known;
  Ranges committed = theirs.settled;
  add_range(committed, {0, theirs.offset});
  bool changed = false;
  for (const Range& range : committed) {
    const Range stored{range.first, std::min(range.end, log.tail())};
    if (!cursor_rules::settle(cursor, stored, log.head()).empty()) changed = true;
  }
  return changed ? std::optional(cursor) : std::nullopt;
}

/// A sender's cursor is moved by whichever copy it reads. What it holds at the primary it holds at
/// the mirrors too, since one of them may become the primary.
std::optional<Cursor> merged_sender(const Log& log, const std::string& name, Cursor theirs,
                                    bool is_mirror) {
  const Cursor* known = log.find_cursor(name);
  // A sender that is ahead of a mirror holds nothing there, or a full mirror could never catch up.
  if (is_mirror && theirs.offset > log.tail()) cursor_rules::take_back(theirs, log.tail());
  if (theirs.offset > log.tail() || (!is_mirror && theirs.copied)) return std::nullopt;
  if (!is_mirror) theirs.mode = CursorMode::follow;
  if (known == nullptr) return theirs;
  const Cursor& own = *known;
  const bool is_news = own.generation == theirs.generation
                           ? own.offset < theirs.offset || own.mode != theirs.mode ||
                                 (own.offset == theirs.offset && own.tally != theirs.tally)
                           : is_mirror || own.generation < theirs.generation;
  return own.copied && is_news ? std::optional(theirs) : std::nullopt;
}

/// The offsets that a group has committed since `before`. None if it was reset, since what it
/// passed over was not consumed.
Ranges newly_committed(const std::map<std::string, Cursor>& before, const std::string& group,
                       const Cursor& now) {
  const Cursor was = before.contains(group) ? before.at(group) : Cursor{.offset = now.start};
  if (was.generation != now.generation) return {};
  Ranges fresh = now.settled;
  add_range(fresh, {was.offset, now.offset});
  for (const Range& range : was.settled) remove_range(fresh, range);
  return fresh;
}

void merge_cursors(Log& log, const std::map<std::string, Cursor>& theirs, bool is_mirror) {
  for (const auto& [name, cursor] : theirs) {
    const Cursor* own = log.find_cursor(name);
    // What the primary once had and now lacks was deleted there.
    if (is_internal(name) || (!is_mirror && own == nullptr && cursor.copied)) continue;
    auto later = is_group(name) ? merged_group(log, name, cursor)
                                : merged_sender(log, name, cursor, is_mirror);
    if (!later && is_group(name) && is_mirror && own != nullptr && !own->copied) later = *own;
    if (!later) continue;
    later->copied = is_mirror || !is_group(name);
    log.put_cursor(name, *later);
  }
  log.remove_cursors([&](const std::string& name, const Cursor& cursor) {
    return is_mirror &&
           (is_mirror_cursor(name, cursor) || (cursor.copied && !theirs.contains(name)));
  });
}

}  // namespace

Result<StreamState> Replicas::state(const StreamName& stream) {
  StreamState found;
  for (const Log* log : journal_.partitions(stream)) {
    found.logs.push_back({log->record().id,
                          log->head(),
                          log->tail(),
                          log->record().epochs,
                          log->cursors(),
                          {},
                          log->record().commit_mark,
                          log->record().next_producer_page});
    WEIR_TRY(journal_.checked(journal_.audit().read(log->record().id, stream.tier, audited_repeats,
                                                    INT64_MIN, found.logs.back().repeats)));
  }
  WEIR_LET(kept, journal_.checkpoints(stream, ""));
  found.checkpoints = std::move(kept);
  return found;
}

Result<StreamState> Replicas::become_primary(const StreamName& merged, uint64_t epoch,
                                             const std::vector<std::string>& mirrors,
                                             bool guarded) {
  WEIR_TRY(journal_.writable());
  for (Log* log : std::vector(journal_.partitions(in_tier(merged, Tier::mirror))))
    journal_.move_log(*log, merged);
  if (journal_.partitions(merged).empty()) journal_.create_log(merged, random_.id());
  for (Log* log : journal_.partitions(merged)) {
    if (log->record().epochs.back().number < epoch) log->start_epoch_after(epoch - 1);
    log->set_guarded(guarded);
    log->remove_cursors([&](const std::string& name, const Cursor& cursor) {
      return is_mirror_cursor(name, cursor) &&
             std::ranges::count(mirrors, name, mirror_cursor) == 0;
    });
  }
  journal_.require_sync();
  for (const std::string& node : mirrors)
    WEIR_TRY(cursors_.open({merged, mirror_cursor(node)}, CursorMode::hold));
  return state(merged);
}

Result<StreamState> Replicas::become_mirror(const StreamName& mirror,
                                            const std::optional<StreamState>& primary,
                                            Timestamp now) {
  WEIR_TRY(journal_.writable());
  for (Log* log : std::vector(journal_.partitions(in_tier(mirror, Tier::merged)))) {
    // Its mirrors' cursors stay until it has compared itself with the new primary, since they hold
    // the events that only it has.
    for (const auto& [name, cursor] : log->cursors()) {
      // Senders go on at the new primary.
      Cursor kept = cursor;
      kept.copied = !is_group(name);
      log->put_cursor(name, kept);
    }
    journal_.move_log(*log, mirror);
  }
  if (!primary) return state(mirror);
  // Senders have their places before the first event, and must keep them through a promotion.
  if (primary->logs.front().tail == 0 && journal_.partitions(mirror).empty())
    journal_.create_log(mirror, primary->logs.front().id);
  WEIR_TRY(merge_state(mirror, *primary, now));
  return state(mirror);
}

Result<StreamState> Replicas::sync_mirror(const CursorName& name, const StreamState& mirror,
                                          Timestamp now) {
  if (name.stream.tier == Tier::merged && !cursors_.find(name).partitions.empty())
    WEIR_TRY(follow_mirror(name, mirror, now));
  WEIR_LET(own, state(name.stream));
  if (own.logs.empty() || mirror.logs.empty() || mirror.logs.front().next_producer_page.empty())
    return std::move(own);
  const uint32_t number = journal_.partitions(name.stream).front()->record().number;
  WEIR_LET(page, journal_.checked(
                     journal_.producers().page(number, mirror.logs.front().next_producer_page)));
  own.producers = std::move(page);
  return std::move(own);
}

Result<> Replicas::follow_mirror(const CursorName& name, const StreamState& mirror, Timestamp now) {
  WEIR_LET(own, state(name.stream));
  const StreamState::LogState& log = own.logs.front();
  const uint64_t common = mirror.logs.empty() ? 0 : common_end(mirror.logs.front(), own);
  // The cursors of a copy that has diverged tell of other events. It holds nothing, since the
  // events that it has to send back need room.
  const bool diverged = !mirror.logs.empty() && common < mirror.logs.front().tail;
  WEIR_TRY(cursors_.place(name, diverged ? CursorMode::follow : CursorMode::hold,
                          {{0, log.id, UINT64_MAX, std::max(common, log.head)}}));
  return diverged ? Result<>() : merge_state(name.stream, mirror, now);
}

bool Replicas::follow_commit_mark(const StreamName& mirror, const Position& synced, uint64_t mark) {
  Log* log = journal_.find_log(mirror, synced.log);
  if (log == nullptr || !log->is_guarded()) return false;
  // Beyond what it has compared with the primary's, its log may yet come to hold other events.
  return log->raise_commit_mark(mark == no_commit_mark ? mark : std::min(mark, synced.offset));
}

Result<> Replicas::truncate_mirror(const StreamName& mirror, uint64_t offset, Timestamp now) {
  WEIR_TRY(journal_.writable());
  for (Log* log : journal_.partitions(mirror)) {
    log->remove_cursors(is_mirror_cursor);
    const auto fits = [&](const auto& one) { return cursor_rules::fits(one.second, offset); };
    if (offset < std::max(log->head(), log->readable_end()) ||
        !std::ranges::all_of(log->cursors(), fits))
      return fail(Code::stale, "events after that offset may have been read");
    // They say that the events which go have been merged. The primary's take their place.
    WEIR_LET(checkpoints, journal_.checkpoints(mirror, ""));
    for (Checkpoint& checkpoint : checkpoints) checkpoint.value.reset();
    journal_.put_checkpoints(*log, checkpoints);
    journal_.recent().forget_before(Timestamp::max());
    const auto forget = [&](const Batch& batch) -> Result<> {
      WEIR_TRY(journal_.producers().forget(log->record().number, batch, now));
      return journal_.audit().count_removed(log->record().id, batch, now);
    };
    WEIR_TRY(journal_.checked(log->truncate(offset, forget)));
  }
  return {};
}

Result<> Replicas::discard_mirror(const StreamName& mirror) {
  WEIR_TRY(journal_.writable());
  for (Log* log : std::vector(journal_.partitions(mirror))) {
    WEIR_TRY(journal_.checked(journal_.audit().forget(log->record().id)));
    log->renew(random_.id());
    log->remove_cursors([](const std::string&, const Cursor&) { return true; });
    // Its dedup records go with it: they tell of events that the next copy will not have at first.
    journal_.move_log(*log, in_tier(mirror, Tier::arriving));
  }
  return {};
}

bool Replicas::only_appends(const StreamName& mirror, const Chunk& chunk) const {
  const Log* log = journal_.find_log(mirror, chunk.from.log);
  return log != nullptr && std::ranges::all_of(chunk.entries, [&](const Entry& entry) {
           return entry.batch && entry.epoch == log->record().epochs.back().number;
         });
}

Result<> Replicas::replicate(const StreamName& mirror, const Chunk& chunk, Timestamp now,
                             bool guarded) {
  WEIR_TRY(journal_.writable());
  if (!journal_.partitions(in_tier(mirror, Tier::merged)).empty())
    return fail(Code::stale, "this node is the stream's primary");
  Log* log = journal_.find_log(mirror, chunk.from.log);
  if (log == nullptr && !journal_.partitions(mirror).empty())
    return fail(Code::stale, "the primary has another log");
  if (log == nullptr) log = &journal_.create_log(mirror, chunk.from.log);
  if (chunk.from.offset != log->record().tail)
    return fail(Code::stale, "the primary's log does not continue this one");
  journal_.require_sync();
  if (guarded) log->set_guarded(true);
  for (const Entry& entry : chunk.entries) {
    if (entry.batch) WEIR_TRY(retention_.make_room(mirror, entry.batch->bytes().size()));
    WEIR_TRY(appender_.append_copy(*log, entry, now));
    if (entry.is_purged()) log->set_next_producer_page(big_endian(entry.end));
  }
  return {};
}

Result<> Replicas::merge_state(const StreamName& stream, const StreamState& theirs, Timestamp now) {
  WEIR_TRY(journal_.writable());
  for (const StreamState::LogState& other : theirs.logs) {
    Log* log = journal_.find_log(stream, other.id);
    if (log == nullptr) continue;
    WEIR_TRY(journal_.checked(journal_.audit().merge_repeats(other.id, other.repeats)));
    const std::map<std::string, Cursor> before = log->cursors();
    merge_cursors(*log, other.cursors, stream.tier == Tier::mirror);
    for (const auto& [name, cursor] : log->cursors()) {
      for (const Range& range : is_group(name) ? newly_committed(before, name, cursor) : Ranges())
        WEIR_TRY(cursors_.count_consumed(*log, name,
                                         {std::max(range.first, log->head()), range.end}, now));
    }
    if (stream.tier != Tier::mirror || log->tail() < other.tail) continue;
    journal_.put_checkpoints(*log, theirs.checkpoints);
    const ProducerPage& page = theirs.producers;
    if (page.name.empty() || page.name != log->record().next_producer_page) continue;
    WEIR_TRY(journal_.checked(journal_.producers().note(log->record().number, page, now)));
    log->set_next_producer_page(page.next);
    journal_.require_sync();
  }
  return {};
}

}  // namespace weir::streams
