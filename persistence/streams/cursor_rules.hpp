#pragma once

#include <cstdint>

#include "messages/protocols/store_requests.hpp"

/// How each change to a cursor keeps its ledger balanced. The caller supplies the log's offsets.
namespace weir::streams::cursor_rules {

/// Applies a reader's progress. Returns false, and changes nothing, if it was applied before.
Result<bool> advance(Cursor& cursor, const Advance& request);

/// An operator's jump. Returns the distance.
uint64_t seek(Cursor& cursor, uint64_t offset);

/// A group's commit. What it passes before the log's `head` was purged before it got there.
void commit(Cursor& cursor, uint64_t offset, uint64_t head);

/// A member's commit of one range, which moves the cursor if nothing before it is open. Returns the
/// parts that were not committed before.
Ranges settle(Cursor& cursor, Range range, uint64_t head);

/// Whether all that a group has committed lies before `tail`.
bool fits(const Cursor& cursor, uint64_t tail);

/// Makes it as if a cursor had come only as far as `offset`. Which fates are undone is a guess.
void take_back(Cursor& cursor, uint64_t offset);

/// Opens the dead letters up to `tail` for replay. Returns how many that adds.
uint64_t replay(Cursor& cursor, uint64_t tail);

/// Discards the dead letters up to `tail`, those being replayed included. Returns how many.
uint64_t purge(Cursor& cursor, uint64_t tail);

}  // namespace weir::streams::cursor_rules
