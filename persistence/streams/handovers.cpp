#include "persistence/streams/handovers.hpp"

namespace weir::streams {
namespace {

/// After this, a handover that has stopped is taken to be called off.
constexpr Duration handover_timeout = 24h;

bool is_handover_cursor(const std::string& name, const Cursor& /*cursor*/) {
  return name.starts_with(handover_cursor_prefix);
}

}  // namespace

Result<uint64_t> Handovers::take_over(const Handover& piece, Timestamp now) {
  WEIR_TRY(journal_.writable());
  if (const Log* taken = journal_.find_log(piece.stream, piece.from.log)) {
    return taken->record().tail;
  }
  const StreamName arriving{piece.stream.name, piece.stream.tenant, Tier::arriving};
  Log* log = journal_.find_log(arriving, piece.from.log);
  if (log == nullptr) log = &journal_.create_log(arriving, piece.from.log);
  last_seen_[piece.from.log] = now;
  journal_.require_sync();
  for (const Entry& entry : piece.entries) WEIR_TRY(appender_.append_copy(*log, entry, now));
  if (!piece.cursors || log->record().tail != piece.from.offset) return log->record().tail;
  // The node's own partitions come first: they keep the dedup records, and take new events.
  WEIR_LET(own, catalog_.find_or_create(piece.stream, true));
  // Only now: until it is complete, the copy must not make a resend look like a repeat.
  WEIR_TRY(journal_.checked(
      journal_.producers().inherit(own.front()->record().number, log->record().number)));
  for (const auto& [name, cursor] : own.front()->cursors()) {
    if (!is_group(name) && !is_internal(name))
      log->put_cursor(name, {cursor.mode, log->head(), log->head(), 0, cursor.generation});
  }
  for (const auto& [name, cursor] : *piece.cursors) {
    if (!is_handover_cursor(name, cursor)) log->put_cursor(name, cursor);
  }
  log->start_epoch_after(piece.from.epoch);
  journal_.move_log(*log, piece.stream);
  last_seen_.erase(piece.from.log);
  return log->record().tail;
}

Result<> Handovers::freeze(const StreamName& stream, const Id& id, const std::string& successor) {
  WEIR_TRY(journal_.writable());
  if (Log* log = journal_.find_log(stream, id)) {
    log->put_cursor(std::string(handover_cursor_prefix) + successor,
                    {CursorMode::follow, log->tail(), log->tail()});
    journal_.require_sync();
  }
  return {};
}

Result<> Handovers::give_up(const StreamName& stream, const Id& id) {
  WEIR_TRY(journal_.writable());
  // It stays as an empty log, since the stream's dedup records and checkpoints hang on it.
  if (Log* log = journal_.find_log(stream, id)) {
    log->remove_cursors(is_handover_cursor);
    log->renew(random_.id());
    journal_.require_sync();
  }
  return {};
}

void Handovers::expire(Timestamp now) {
  for (auto& [number, log] : journal_.logs()) {
    if (log.record().stream.tier != Tier::arriving || log.bytes() == 0) continue;
    const auto seen = last_seen_.try_emplace(log.record().id, now).first;
    if (now - seen->second < handover_timeout) continue;
    last_seen_.erase(seen);
    log.renew(random_.id());
  }
}

}  // namespace weir::streams
