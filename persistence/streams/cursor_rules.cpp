#include "persistence/streams/cursor_rules.hpp"

#include <algorithm>

namespace weir::streams::cursor_rules {

Result<bool> advance(Cursor& cursor, const Advance& request) {
  const bool same_generation = cursor.generation == request.generation;
  if (same_generation && cursor.offset == request.to) return false;
  // A replay can be ordered and begun, and then undone with a write that fails.
  const bool is_unasked = cursor.mode == CursorMode::replay && request.to > cursor.limit;
  if (!same_generation || cursor.offset != request.from || is_unasked) {
    return fail(Code::stale, "the cursor " + request.cursor.name + " has been moved");
  }
  cursor.offset = request.to;
  cursor.tally += request.tally;
  return true;
}

uint64_t seek(Cursor& cursor, uint64_t offset) {
  const bool forwards = offset > cursor.offset;
  const uint64_t distance = forwards ? offset - cursor.offset : cursor.offset - offset;
  (forwards ? cursor.tally.dropped : cursor.tally.replayed) += distance;
  cursor.offset = offset;
  ++cursor.generation;
  cursor.settled.clear();
  return distance;
}

void commit(Cursor& cursor, uint64_t offset, uint64_t head) {
  if (offset < cursor.offset) {
    cursor.tally.replayed += cursor.offset - offset;
    cursor.settled.clear();
    ++cursor.generation;
  } else {
    const uint64_t first_kept = std::clamp(head, cursor.offset, offset);
    cursor.tally.expired += first_kept - cursor.offset;
    cursor.tally.delivered += offset - first_kept;
  }
  cursor.offset = offset;
  remove_range(cursor.settled, {0, offset});
}

Ranges settle(Cursor& cursor, Range range, uint64_t head) {
  Ranges fresh = add_range(cursor.settled, {std::max(range.first, cursor.offset), range.end});
  const uint64_t next = first_gap(cursor.settled, cursor.offset).first;
  if (next > cursor.offset) commit(cursor, next, head);
  return fresh;
}

bool fits(const Cursor& cursor, uint64_t tail) {
  return cursor.offset <= tail && (cursor.settled.empty() || cursor.settled.back().end <= tail);
}

void take_back(Cursor& cursor, uint64_t offset) {
  const uint64_t start = std::min(cursor.start, offset);
  uint64_t excess = std::exchange(cursor.offset, offset) - offset;
  excess -= std::min(excess, std::exchange(cursor.start, start) - start);
  Tally& tally = cursor.tally;
  for (uint64_t* fate : {&tally.delivered, &tally.filtered, &tally.dropped, &tally.dead_lettered,
                         &tally.expired, &tally.damaged}) {
    const uint64_t undone = std::min(*fate, excess);
    *fate -= undone;
    excess -= undone;
  }
}

uint64_t replay(Cursor& cursor, uint64_t tail) {
  const uint64_t added = tail - std::exchange(cursor.limit, tail);
  cursor.tally.replayed += added;
  return added;
}

uint64_t purge(Cursor& cursor, uint64_t tail) {
  cursor.tally.dropped += cursor.limit - cursor.offset;
  cursor.limit = tail;
  ++cursor.generation;
  return tail - std::exchange(cursor.offset, tail);
}

}  // namespace weir::streams::cursor_rules
