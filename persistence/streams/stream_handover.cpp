// The part of StreamStore that moves logs between nodes, and queues between tiers.

#include "persistence/streams/stream_store.hpp"

namespace weir {
namespace {

/// After this, a handover that has stopped is taken to be called off.
constexpr Duration handover_patience = 24h;

}  // namespace

Result<> StreamStore::copy_entry(Log& log, const Entry& entry, Timestamp now) {
  const uint64_t tail = log.record().tail;
  const bool purged = !entry.batch && entry.gap == GapCause::expired;
  if (entry.end <= tail || (entry.first != tail && !purged)) return {};
  if (entry.batch) {
    WEIR_TRY(check_disk_room(entry.batch->bytes().size()));
    WEIR_TRY(journal_.checked(
        journal_.audit().count_stored(log.record().id, *entry.batch, entry.first, false, now)));
    // What the original has seen follows from its batches, and so is never ahead of them.
    WEIR_TRY(journal_.checked(journal_.producers().note(log.record().number, *entry.batch, now)));
  }
  journal_.append_copy(log, entry, settings_.own_spaces);
  return {};
}

Result<uint64_t> StreamStore::take_over(const Handover& piece, Timestamp now) {
  WEIR_TRY(journal_.writable());
  if (const Log* taken = find_log(piece.stream, piece.from.log)) {
    return taken->record().tail;
  }
  const StreamName arriving{piece.stream.name, piece.stream.tenant, Tier::arriving};
  Log* log = find_log(arriving, piece.from.log);
  if (log == nullptr) log = &journal_.create_log(arriving, settings_.site, piece.from.log);
  handovers_seen_[piece.from.log] = now;
  journal_.require_sync();
  for (const Entry& entry : piece.entries) WEIR_TRY(copy_entry(*log, entry, now));
  if (!piece.cursors || log->record().tail != piece.from.offset) return log->record().tail;
  // The node's own partitions come first: they keep the dedup records, and take new events.
  WEIR_LET(own, find_or_create(piece.stream, true));
  // Only now: until it is complete, the copy must not make a resend look like a repeat.
  WEIR_TRY(journal_.checked(journal_.producers().inherit(
      own.front()->record().number, log->record().number, journal_.changes())));
  for (const auto& [name, cursor] : own.front()->cursors()) {
    if (!is_group(name) && !is_internal(name))
      log->put_cursor(name, {cursor.mode, log->head(), log->head(), 0, cursor.generation});
  }
  for (const auto& [name, cursor] : *piece.cursors) {
    if (!name.starts_with(heir_cursor_prefix)) log->put_cursor(name, cursor);
  }
  log->succeed(piece.from.epoch);
  journal_.move_log(*log, piece.stream);
  handovers_seen_.erase(piece.from.log);
  return log->record().tail;
}

Result<> StreamStore::promise(const StreamName& stream, const Id& id, const std::string& heir) {
  WEIR_TRY(journal_.writable());
  if (Log* log = find_log(stream, id)) {
    log->put_cursor(std::string(heir_cursor_prefix) + heir,
                    {CursorMode::follow, log->tail(), log->tail()});
    journal_.touch(*log);
    journal_.require_sync();
  }
  return {};
}

Result<> StreamStore::give_up(const StreamName& stream, const Id& id) {
  WEIR_TRY(journal_.writable());
  // It stays as an empty log, since the stream's dedup records and checkpoints hang on it.
  if (Log* log = find_log(stream, id)) {
    for (const auto& [name, cursor] : std::map(log->cursors())) {
      if (name.starts_with(heir_cursor_prefix)) log->remove_cursor(name);
    }
    log->renew(random_.id());
    journal_.touch(*log);
    journal_.require_sync();
  }
  return {};
}

void StreamStore::forget_stale_handovers(Timestamp now) {
  for (auto& [number, log] : journal_.logs()) {
    if (log.record().stream.tier != Tier::arriving || log.bytes() == 0) continue;
    const auto seen = handovers_seen_.try_emplace(log.record().id, now).first;
    if (now - seen->second < handover_patience) continue;
    handovers_seen_.erase(seen);
    log.renew(random_.id());
    journal_.touch(log);
  }
}

Result<> StreamStore::move_queue(const std::string& name, Tier tier) {
  const StreamName wanted{name, std::string(default_tenant), tier};
  const StreamName other{name, wanted.tenant, tier == Tier::spool ? Tier::local : Tier::spool};
  const std::vector<Log*> there = journal_.partitions(wanted);
  // Beside a spool, local partitions are what it has sent to this same node.
  if (journal_.partitions(other).empty() || (tier == Tier::spool && !there.empty())) return {};
  WEIR_LET(kept, checkpoints(other, ""));
  if (!there.empty()) journal_.put_checkpoints(*there.front(), kept);
  for (Log* log : std::vector(journal_.partitions(other))) {
    journal_.move_log(*log, wanted);
    if (tier == Tier::spool) {
      hold_for_shipper(*log);
      continue;
    }
    // What has been sent on would be seen twice, and the senders have had what came back.
    WEIR_TRY(journal_.checked(log->purge_bytes(log->bytes())));
    log->remove_cursor(spool_cursor);
    for (Log* own : there) {
      for (const auto& [sender, cursor] : log->cursors()) {
        if (!own->cursors().contains(sender))
          own->put_cursor(sender, {cursor.mode, own->tail(), own->tail(), 0, cursor.generation});
      }
      journal_.touch(*own);
    }
  }
  if (there.empty() || journal_.partitions(wanted).back()->bytes() == 0) return {};
  // New events must come after those that a sender is still owed.
  for (Log* own : there) journal_.move_log(*own, wanted);
  return journal_.checked(
      journal_.producers().inherit(journal_.partitions(wanted).front()->record().number,
                                   there.front()->record().number, journal_.changes()));
}

void StreamStore::hold_for_shipper(Log& log) {
  log.put_cursor(spool_cursor,
                 {CursorMode::hold, log.head(), log.head(), 0, random_.next() >> 16U});
}

}  // namespace weir
