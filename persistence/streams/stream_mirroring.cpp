// The part of StreamStore that keeps merged streams and their mirrors.

#include "persistence/streams/cursor_rules.hpp"
#include "persistence/streams/stream_store.hpp"

namespace weir {
namespace {

StreamName in_tier(const StreamName& stream, Tier tier) {
  return {stream.name, stream.tenant, tier};
}

/// A group's cursor once another copy's is merged into it; nothing if it stays as it is. A reset
/// wins over what was committed before it. Otherwise both sides' progress counts.
std::optional<Cursor> later_of(const Log& log, const std::string& name, const Cursor& theirs) {
  const auto known = log.cursors().find(name);
  const bool fits_whole = theirs.offset <= log.tail() &&
                          (theirs.settled.empty() || theirs.settled.back().end <= log.tail());
  if (known == log.cursors().end() || theirs.generation > known->second.generation) {
    return fits_whole ? std::optional(theirs) : std::nullopt;
  }
  if (theirs.generation < known->second.generation) return std::nullopt;

  Cursor cursor = known->second;
  Ranges committed = theirs.settled;
  add_range(committed, {0, theirs.offset});
  bool changed = false;
  for (const Range& range : committed) {
    changed =
        !cursor_rules::settle(cursor, {range.first, std::min(range.end, log.tail())}, log.head())
             .empty() ||
        changed;
  }
  return changed ? std::optional(cursor) : std::nullopt;
}

/// A sender's cursor is moved by whichever copy it reads. What it holds at the primary it holds at
/// the mirrors too, since one of them may become the primary.
std::optional<Cursor> followed(const Log& log, const std::string& name, Cursor theirs,
                               bool is_mirror) {
  const auto known = log.cursors().find(name);
  // A sender that is ahead of a mirror holds nothing there, or a full mirror could never catch up.
  if (is_mirror && theirs.offset > log.tail()) cursor_rules::take_back(theirs, log.tail());
  if (theirs.offset > log.tail() || (!is_mirror && theirs.copied)) return std::nullopt;
  if (!is_mirror) theirs.mode = CursorMode::follow;
  if (known == log.cursors().end()) return theirs;
  const Cursor& own = known->second;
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

/// Returns whether it has changed any.
bool merge_cursors(Log& log, const std::map<std::string, Cursor>& theirs, bool is_mirror) {
  bool changed = false;
  for (const auto& [name, cursor] : theirs) {
    const auto own = log.cursors().find(name);
    // What the primary once had and now lacks was deleted there.
    if (is_internal(name) || (!is_mirror && own == log.cursors().end() && cursor.copied)) continue;
    auto later =
        is_group(name) ? later_of(log, name, cursor) : followed(log, name, cursor, is_mirror);
    if (!later && is_group(name) && is_mirror && own != log.cursors().end() && !own->second.copied)
      later = own->second;
    if (!later) continue;
    later->copied = is_mirror || !is_group(name);
    log.put_cursor(name, *later);
    changed = true;
  }
  for (const auto& [name, cursor] : std::map(log.cursors())) {
    if (!is_mirror || !cursor.copied || theirs.contains(name)) continue;
    log.remove_cursor(name);
    changed = true;
  }
  return changed;
}

}  // namespace

Result<> StreamStore::set_merged(MergedNames names) {
  merged_ = std::move(names);
  if (!journal_.writable()) return {};
  for (auto& [number, log] : journal_.logs()) hold_for_merger(log);
  return {};
}

void StreamStore::hold_for_merger(Log& log) {
  const StreamName& stream = log.record().stream;
  if (!merged_ || (stream.tier != Tier::local && stream.tier != Tier::spool)) return;
  const char* name = stream.tier == Tier::local ? merge_cursor : second_copy_cursor;
  const bool wanted = merged_->contains(stream.name);
  if (wanted == log.cursors().contains(name)) return;
  wanted ? log.put_cursor(name, {CursorMode::hold, log.head(), log.head()})
         : log.remove_cursor(name);
  journal_.touch(log);
}

Result<> StreamStore::assume(const StreamName& merged, uint64_t epoch,
                             const std::vector<std::string>& mirrors) {
  WEIR_TRY(journal_.writable());
  for (Log* log : std::vector(journal_.partitions(in_tier(merged, Tier::mirror))))
    journal_.move_log(*log, merged);
  if (journal_.partitions(merged).empty())
    journal_.create_log(merged, settings_.site, random_.id());
  for (Log* log : journal_.partitions(merged)) {
    if (log->record().epochs.back().number < epoch) log->succeed(epoch - 1);
    for (const auto& [name, cursor] : std::map(log->cursors())) {
      const auto is_its = [&, &own = name](const std::string& node) {
        return mirror_cursor(node) == own;
      };
      if (name.starts_with(mirror_cursor("")) &&
          std::none_of(mirrors.begin(), mirrors.end(), is_its))
        log->remove_cursor(name);
    }
    journal_.touch(*log);
  }
  journal_.require_sync();
  for (const std::string& node : mirrors)
    WEIR_TRY(open_cursor({merged, mirror_cursor(node)}, CursorMode::hold, Start()));
  return {};
}

Result<> StreamStore::demote(const StreamName& merged) {
  WEIR_TRY(journal_.writable());
  for (Log* log : std::vector(journal_.partitions(merged))) {
    for (const auto& [name, cursor] : std::map(log->cursors())) {
      // Senders go on at the new primary.
      Cursor kept = cursor;
      kept.copied = !is_group(name);
      name.starts_with(mirror_cursor("")) ? log->remove_cursor(name) : log->put_cursor(name, kept);
    }
    journal_.move_log(*log, in_tier(merged, Tier::mirror));
  }
  return {};
}

Result<> StreamStore::set_aside(const StreamName& mirror) {
  WEIR_TRY(journal_.writable());
  for (Log* log : std::vector(journal_.partitions(mirror))) {
    WEIR_TRY(journal_.checked(journal_.audit().forget(log->record().id, journal_.changes())));
    log->renew(random_.id());
    for (const auto& [name, cursor] : std::map(log->cursors())) log->remove_cursor(name);
    // Its dedup records go with it: they tell of events that the next copy will not have at first.
    journal_.move_log(*log, in_tier(mirror, Tier::arriving));
  }
  return {};
}

Result<> StreamStore::replicate(const StreamName& mirror, const Chunk& chunk, Timestamp now) {
  WEIR_TRY(journal_.writable());
  if (!journal_.partitions(in_tier(mirror, Tier::merged)).empty())
    return fail(Code::stale, "this node is the stream's primary");
  Log* log = find_log(mirror, chunk.from.log);
  if (log == nullptr && !journal_.partitions(mirror).empty())
    return fail(Code::stale, "the primary has another log");
  if (log == nullptr) log = &journal_.create_log(mirror, settings_.site, chunk.from.log);
  if (chunk.from.offset != log->record().tail)
    return fail(Code::stale, "the primary's log does not continue this one");
  journal_.require_sync();
  for (const Entry& entry : chunk.entries) {
    if (entry.batch) WEIR_TRY(make_room(mirror, entry.batch->bytes().size()));
    WEIR_TRY(copy_entry(*log, entry, now));
  }
  return {};
}

Result<StreamState> StreamStore::state(const StreamName& stream) {
  StreamState state;
  for (const Log* log : journal_.partitions(stream)) {
    state.logs.push_back(
        {log->record().id, log->head(), log->tail(), log->record().epochs, log->cursors()});
    WEIR_TRY(journal_.checked(journal_.audit().read(log->record().id, stream.tier, audited_repeats,
                                                    INT64_MIN, state.logs.back().repeats)));
  }
  WEIR_LET(kept, checkpoints(stream, ""));
  state.checkpoints = std::move(kept);
  return state;
}

Result<> StreamStore::merge_state(const StreamName& stream, const StreamState& theirs,
                                  Timestamp now) {
  WEIR_TRY(journal_.writable());
  for (const StreamState::LogState& other : theirs.logs) {
    Log* log = find_log(stream, other.id);
    if (log == nullptr) continue;
    WEIR_TRY(journal_.checked(journal_.audit().merge_repeats(other.id, other.repeats)));
    const std::map<std::string, Cursor> before = log->cursors();
    if (merge_cursors(*log, other.cursors, stream.tier == Tier::mirror)) journal_.touch(*log);
    for (const auto& [name, cursor] : log->cursors()) {
      for (const Range& range : is_group(name) ? newly_committed(before, name, cursor) : Ranges())
        WEIR_TRY(count_consumed(*log, name, {std::max(range.first, log->head()), range.end}, now));
    }
    if (stream.tier != Tier::mirror || log->tail() < other.tail) continue;
    journal_.put_checkpoints(*log, theirs.checkpoints);
  }
  return {};
}

Result<> StreamStore::follow_reset(const CursorName& name, Cursor theirs) {
  for (Log* log : journal_.partitions(name.stream)) {
    const auto own = log->cursors().find(name.name);
    if (own == log->cursors().end() || own->second.generation >= theirs.generation) continue;
    if (!later_of(*log, name.name, theirs))
      return fail(Code::stale, "the mirror does not have those events yet");
    theirs.copied = own->second.copied;
    log->put_cursor(name.name, theirs);
    journal_.touch(*log);
  }
  return {};
}

Result<> StreamStore::place(const CursorName& name, CursorMode mode,
                            const std::vector<Position>& positions) {
  WEIR_TRY(journal_.writable());
  WEIR_TRY(open_cursor(name, mode, Start()));
  for (const Position& position : positions) {
    Log* log = find_log(name.stream, position.log);
    if (log == nullptr) continue;
    Cursor cursor = log->cursors().at(name.name);
    if (log->resolve(position) == cursor.offset) continue;
    // Backwards too: a reader that was wiped needs all of it again.
    cursor_rules::commit(cursor, log->resolve(position), log->head());
    log->put_cursor(name.name, cursor);
    journal_.touch(*log);
    // It is not moved again until more events come.
    journal_.require_sync();
  }
  return {};
}

}  // namespace weir
