#include "persistence/streams/appender.hpp"

#include <algorithm>

#include "messages/base/text.hpp"

namespace weir::streams {
namespace {

Result<> check_not_frozen(const Log& log) {
  const auto found = log.cursors().lower_bound(std::string(handover_cursor_prefix));
  if (found == log.cursors().end() || !found->first.starts_with(handover_cursor_prefix)) return {};
  return fail(Code::unavailable,
              "stream {} is being handed over to {}; drain this node again to finish that",
              quote(log.record().stream.text()),
              found->first.substr(handover_cursor_prefix.size()));
}

/// Damage that takes a log's last writes whole, fingerprints and all, also takes its memory of what
/// it has merged, which would then be merged a second time.
Result<> check_end_is_whole(Log& log) {
  const LogRecord& record = log.record();
  if (record.stream.tier != Tier::merged || record.holes.empty() ||
      record.holes.back().end < record.tail)
    return {};
  bool remembers = false;
  WEIR_TRY(log.batches().scan_fingerprints(
      record.tail - 1, [&](const Stamp&, uint64_t) { return remembers = true; }));
  if (remembers) return {};
  log.note_awaited();
  return fail(Code::unavailable, "the end of {} is damaged, and is being mended", log.title());
}

}  // namespace

Result<> Appender::append(const Append& request, Timestamp now) {
  WEIR_TRY(journal_.writable());
  const uint64_t bytes = request.batch->bytes().size();
  const std::vector<Log*>& existing = journal_.partitions(request.stream);
  // A resend takes no room, and refusing it would have its producer take stored events for lost.
  WEIR_LET(resent, existing.empty() ? Result<bool>(false)
                                    : journal_.checked(journal_.producers().has_all(
                                          existing.front()->record().number, *request.batch)));
  // The reserve is there so that a node with a full disk can still be steered.
  if (!resent && !is_control(request.stream)) {
    WEIR_TRY(retention_.check_disk_room(bytes));
    // The events that fill the quota may be waiting for this very copy.
    if (request.stream.tier != Tier::merged)
      WEIR_TRY(retention_.make_room_for_tenant(request.stream.tenant, bytes));
  }
  WEIR_LET(logs, catalog_.find_or_create(request.stream, request.relayed));
  for (const Log* log : logs) WEIR_TRY(check_not_frozen(*log));
  WEIR_TRY(check_end_is_whole(*logs.front()));
  if (!resent && request.batch->count() > 0) {
    WEIR_TRY(retention_.make_room(request.stream, bytes));
  }
  for (const Append& other : request.routed) WEIR_TRY(append(other, now));
  const StreamPolicy& policy = catalog_.policy_of(request.stream);
  const size_t partition = request.partition_key % std::min<size_t>(policy.partitions, logs.size());
  WEIR_TRY(store(*logs[partition], request, now));
  journal_.put_checkpoints(*logs.front(), request.checkpoints);
  // What has been read of a guarded log must outlast a power cut.
  if (policy.sync || logs.front()->is_guarded()) journal_.require_sync();
  return {};
}

Result<> Appender::append_dead_letters(const Advance& request, Timestamp now) {
  const StreamName stream = dead_letter_stream(request.cursor.name);
  uint64_t bytes = 0;
  for (const BatchPtr& batch : request.dead_letters) bytes += batch->bytes().size();
  // A replay that fails again frees as much as it adds, so a full stream must not stop it.
  if (stream != request.cursor.stream) {
    WEIR_TRY(retention_.check_disk_room(bytes));
    WEIR_TRY(retention_.make_room(stream, bytes));
  }
  for (const BatchPtr& batch : request.dead_letters) {
    WEIR_TRY(store(*journal_.partitions(stream).front(), {.batch = batch}, now));
  }
  journal_.require_sync();
  return {};
}

Result<> Appender::store(Log& log, const Append& request, Timestamp now) {
  // Dedup spans the stream's partitions, so a resend is caught even if their number has changed.
  const uint32_t stream = journal_.partitions(log.record().stream).front()->record().number;
  WEIR_LET(fresh, journal_.checked(
                      journal_.producers().admit(stream, request.batch, request.events, now)));
  log.count_unstored(fresh.filtered, fresh.duplicates);
  if (!is_internal(log.record().stream.name)) {
    AuditCounts& audit = journal_.audit();
    const Id& id = log.record().id;
    WEIR_TRY(journal_.checked(
        audit.count_stored(id, *fresh.batch, log.record().tail, !request.relayed, now)));
    if (request.relayed && fresh.duplicates > 0)
      WEIR_TRY(journal_.checked(audit.count_repeats(id, *request.batch, *fresh.batch, now)));
  }
  if (fresh.batch->count() > 0)
    journal_.append(log, std::move(fresh.batch), std::move(fresh.events), now, request.relayed);
  return {};
}

Result<> Appender::append_copy(Log& log, const Entry& entry, Timestamp now) {
  const uint64_t tail = log.record().tail;
  if (entry.end <= tail || (entry.first != tail && !entry.is_purged())) return {};
  if (entry.batch) {
    WEIR_TRY(retention_.check_disk_room(entry.batch->bytes().size()));
    WEIR_TRY(journal_.checked(
        journal_.audit().count_stored(log.record().id, *entry.batch, entry.first, false, now)));
    // What the original has seen follows from its batches, and so is never ahead of them.
    WEIR_TRY(journal_.checked(journal_.producers().note(log.record().number, *entry.batch, now)));
  }
  journal_.append_copy(log, entry);
  return {};
}

}  // namespace weir::streams
