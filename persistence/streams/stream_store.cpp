#include "persistence/streams/stream_store.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "messages/base/text.hpp"
#include "persistence/streams/keys.hpp"
#include "persistence/streams/lineage.hpp"
#include "persistence/streams/recovery.hpp"

namespace weir {

StreamStore::StreamStore(std::shared_ptr<KeyValueStore> disk, Random& random,
                         StoreSettings settings)
    : disk_(std::move(disk)),
      random_(random),
      settings_(std::move(settings)),
      journal_(*disk_, settings_.recent_bytes) {}

Result<> StreamStore::close() {
  if (std::exchange(closed_, true)) return {};
  return journal_.close();
}

Result<> StreamStore::snapshot(const std::string& directory, Timestamp now) {
  WEIR_TRY(journal_.writable());
  WEIR_LET(marks, disk_->read_marks());
  marks.at(state_mark) = backup_mark(now);
  return disk_->snapshot(directory, marks);
}

const StreamPolicy& StreamStore::policy_of(const StreamName& stream) const {
  auto found = stream.tier == Tier::local ? policies_.end()
                                          : policies_.find(policy_key(stream.name, stream.tier));
  if (found == policies_.end()) found = policies_.find(stream.name);
  static const StreamPolicy ordinary;
  static const StreamPolicy dead_letters{.retention = forever, .keep_delivered = false};
  static const StreamPolicy arriving{.retention = forever, .max_bytes = UINT64_MAX / 2};
  static const StreamPolicy topic{.retention = 7 * 24h, .max_bytes = 16 * mib};
  if (stream.tier == Tier::arriving) return arriving;
  if (found != policies_.end() &&
      (stream.tenant == default_tenant || (found->second.listed && found->second.keep_delivered))) {
    return found->second;
  }
  if (is_control(stream)) return topic;
  return holds_dead_letters(stream) ? dead_letters : ordinary;
}

Error StreamStore::no_such_stream(const StreamName& stream) const {
  std::vector<std::string> known;
  for (const auto& [name, logs] : journal_.streams()) {
    if (name.tenant == stream.tenant && name.tier == stream.tier && !is_control(name))
      known.push_back(name.name);
  }
  return {Code::not_found, fmt::format("there is no stream {}; {}", quote(stream.name),
                                       suggest(stream.name, known))};
}

std::optional<Error> StreamStore::refusal() const {
  return journal_.failure() ? journal_.failure() : disk_full_;
}

Result<> StreamStore::configure(StreamPolicies policies, TenantQuotas quotas) {
  quotas_ = std::move(quotas);
  policies_ = std::move(policies);
  refusals_.clear();
  // Missing partitions are also made by the next append, so a failed disk need not fail this.
  if (!journal_.writable()) return {};
  for (const auto& [name, policy] : policies_) {
    if (policy.queue) WEIR_TRY(move_queue(name, *policy.queue));
  }
  for (const auto& [stream, logs] : journal_.streams()) WEIR_TRY(find_or_create(stream));
  // Damage can take a spool's cursor, and nothing else would bring it back.
  for (auto& [number, log] : journal_.logs()) {
    if (log.record().stream.tier != Tier::spool || log.cursors().contains(spool_cursor)) continue;
    hold_for_shipper(log);
    journal_.touch(log);
  }
  return {};
}

Result<> StreamStore::check_stream_count(const StreamName& stream, bool relayed) const {
  std::set<std::string_view> tenants_own;
  size_t count = 0;
  for (const auto& [name, logs] : journal_.streams()) {
    if (is_internal(name.name) || name.tier == Tier::arriving) continue;
    ++count;
    if (name.tenant == stream.tenant && name.name != stream.name) tenants_own.insert(name.name);
  }
  if (count >= settings_.max_streams) {
    return fail(Code::invalid,
                fmt::format("cannot create stream {}: this node has {} streams, which "
                            "is the limit (node.max_streams)",
                            quote(stream.name), settings_.max_streams));
  }
  const auto quota = quotas_.find(stream.tenant);
  // What another node has acknowledged must have somewhere to go.
  if (relayed || quota == quotas_.end() || quota->second.streams == 0 ||
      tenants_own.size() < quota->second.streams) {
    return {};
  }
  return fail(Code::invalid,
              fmt::format("cannot create stream {}: tenant {} has reached its quota of {} streams",
                          quote(stream.name), quote(stream.tenant), quota->second.streams));
}

Result<std::vector<Log*>> StreamStore::find_or_create(const StreamName& stream, bool relayed) {
  const std::vector<Log*> existing = journal_.partitions(stream);
  if (stream.tier == Tier::merged || stream.tier == Tier::mirror) {
    if (!existing.empty()) return existing;
    return fail(Code::stale, fmt::format("this node has no {} copy of stream {}",
                                         name_of(stream.tier), quote(stream.text())));
  }
  const uint32_t wanted = policy_of(stream).partitions;
  if (existing.size() >= wanted) return existing;
  WEIR_TRY(journal_.writable());
  if (existing.empty() && !is_internal(stream.name)) WEIR_TRY(check_stream_count(stream, relayed));
  for (size_t count = existing.size(); count < wanted; ++count) {
    Log& log = journal_.create_log(stream, settings_.site, random_.id());
    if (stream.tier == Tier::spool) hold_for_shipper(log);
    hold_for_merger(log);
    if (existing.empty()) continue;
    for (const auto& [name, cursor] : existing.front()->cursors()) {
      log.put_cursor(name, {.mode = cursor.mode, .generation = cursor.generation});
    }
  }
  return journal_.partitions(stream);
}

Result<> StreamStore::append(const Append& request, Timestamp now) {
  WEIR_TRY(journal_.writable());
  const std::vector<Log*>& existing = journal_.partitions(request.stream);
  // A resend takes no room, and refusing it would have its producer take stored events for lost.
  WEIR_LET(resent, existing.empty() ? Result<bool>(false)
                                    : journal_.checked(journal_.producers().has_all(
                                          existing.front()->record().number, *request.batch)));
  // The reserve is there so that a node with a full disk can still be steered.
  if (!resent && !is_control(request.stream)) {
    WEIR_TRY(check_disk_room(request.batch->bytes().size()));
    // The events that fill the quota may be waiting for this very copy.
    if (request.stream.tier != Tier::merged)
      WEIR_TRY(check_tenant_room(request.stream, request.batch->bytes().size()));
  }
  WEIR_LET(logs, find_or_create(request.stream, request.relayed));
  for (const Log* log : logs) {
    const auto mark = log->cursors().lower_bound(std::string(heir_cursor_prefix));
    if (mark == log->cursors().end() || !mark->first.starts_with(heir_cursor_prefix)) continue;
    return fail(
        Code::unavailable,
        fmt::format("stream {} is being handed over to {}; drain this node again to finish that",
                    quote(request.stream.text()), mark->first.substr(heir_cursor_prefix.size())));
  }
  if (!resent && request.batch->count() > 0) {
    WEIR_TRY(make_room(request.stream, request.batch->bytes().size()));
  }
  for (const Append& other : request.routed) WEIR_TRY(append(other, now));
  const StreamPolicy& policy = policy_of(request.stream);
  WEIR_TRY(
      store_batch(*logs[request.partition_key % std::min<size_t>(policy.partitions, logs.size())],
                  request.batch, request.events, now, request.relayed));
  journal_.put_checkpoints(*logs.front(), request.checkpoints);
  if (policy.sync) journal_.require_sync();
  return {};
}

Result<> StreamStore::store_batch(Log& log, const BatchPtr& batch, const PayloadPtr& events,
                                  Timestamp now, bool relayed) {
  // Dedup spans the stream's partitions, so a resend is caught even if their number has changed.
  const uint32_t stream = journal_.partitions(log.record().stream).front()->record().number;
  WEIR_LET(fresh, journal_.checked(journal_.producers().admit(stream, batch, events, now)));
  log.count_unstored(fresh.filtered, fresh.duplicates);
  journal_.touch(log);
  if (!is_internal(log.record().stream.name)) {
    AuditBook& audit = journal_.audit();
    const Id& id = log.record().id;
    WEIR_TRY(
        journal_.checked(audit.count_stored(id, *fresh.batch, log.record().tail, !relayed, now)));
    if (relayed && fresh.duplicates > 0)
      WEIR_TRY(journal_.checked(audit.count_repeats(id, *batch, *fresh.batch, now)));
  }
  if (fresh.batch->count() > 0)
    journal_.append(log, std::move(fresh.batch), std::move(fresh.events), now,
                    settings_.own_spaces);
  return {};
}

Result<Chunk> StreamStore::read(const Read& request) {
  const std::vector<Log*>& logs = journal_.partitions(request.stream);
  std::vector<std::pair<Log*, uint64_t>> candidates;
  for (const Position& position : request.from) {
    const auto found = std::find_if(logs.begin(), logs.end(), [&](const Log* log) {
      return request.other_partitions ? log->record().id == position.log
                                      : log->record().partition == position.partition;
    });
    if (found == logs.end()) continue;
    const LogRecord& record = (*found)->record();
    // It may have other events before that offset, which the reader would pass over.
    if (record.id == position.log && position.epoch > record.epochs.back().number &&
        is_foreign(record.epochs, position.epoch))
      return fail(Code::stale, "this copy has nothing yet from the primary that was read before");
    candidates.emplace_back(*found, (*found)->resolve(position));
  }
  for (Log* log : request.other_partitions ? logs : std::vector<Log*>()) {
    const auto listed = [&](const auto& candidate) { return candidate.first == log; };
    if (std::none_of(candidates.begin(), candidates.end(), listed)) {
      candidates.emplace(candidates.begin(), log, log->record().start);
    }
  }
  for (const auto& [log, from] : candidates) {
    if (from < std::min(log->tail(), request.until)) return read_log(*log, from, request);
  }
  return Chunk();
}

Result<Chunk> StreamStore::read_log(Log& log, uint64_t from, const Read& request) {
  Chunk chunk{log.position(from)};
  if (from >= log.head()) {
    chunk.entries = journal_.recent().read(log.record().number, from, request.until,
                                           request.max_bytes, request.by_stored_size);
  }
  if (!chunk.entries.empty()) return chunk;
  const uint64_t lost_before = log.record().lost;
  WEIR_LET(entries, journal_.checked(
                        log.read(from, request.until, request.max_bytes, request.by_stored_size)));
  if (log.record().lost != lost_before) {
    journal_.touch(log);
    journal_.require_sync();
  }
  chunk.entries = std::move(entries);
  return chunk;
}

Result<Located> StreamStore::locate(const StreamName& stream, const std::optional<Start>& start,
                                    const std::string& group) {
  const std::vector<Log*>& logs = journal_.partitions(stream);
  if (logs.empty()) return fail(no_such_stream(stream));
  // An offset that only some partitions have reached is the end of the others.
  const bool reached = start && start->at == Start::At::offset &&
                       std::any_of(logs.begin(), logs.end(),
                                   [&](const Log* log) { return log->tail() >= start->offset; });
  Located located;
  for (const Log* log : logs) {
    Start own = start.value_or(Start());
    if (reached) own.offset = std::clamp(own.offset, log->record().start, log->tail());
    const auto cursor = log->cursors().find(group);
    const bool resumes = !start && cursor != log->cursors().end();
    WEIR_LET(offset, resumes ? Result<uint64_t>(cursor->second.offset)
                             : journal_.checked(log->locate(own)));
    located.from.push_back(log->position(offset));
    located.tails.push_back(log->position(log->tail()));
    located.cursors.push_back(resumes ? cursor->second : Cursor());
  }
  return located;
}

Result<std::vector<Checkpoint>> StreamStore::checkpoints(const StreamName& stream,
                                                         std::string_view prefix) {
  // After a failed write, what the disk says now may not be what it says once reopened. For the
  // control plane either will do, and a node on a full disk must still know its mesh.
  if (!is_control(stream)) WEIR_TRY(journal_.writable());
  std::vector<Checkpoint> found;
  const std::vector<Log*>& logs = journal_.partitions(stream);
  if (logs.empty()) return found;
  const std::string from =
      keys::record(keys::Record::checkpoint, logs.front()->record().number, prefix);
  WEIR_TRY(journal_.checked(disk_->scan(
      records_space, from, from + '\xFF', [&](std::string_view key, std::string_view value) {
        found.push_back({std::string(key.substr(keys::record_prefix_bytes)), std::string(value)});
        return true;
      })));
  return found;
}

std::set<StreamName> StreamStore::inventory() const {
  std::set<StreamName> streams;
  for (const auto& [name, logs] : journal_.streams()) {
    const auto is_used = [](const Log* log) { return log->tail() > log->record().start; };
    if (!is_control(name) && std::any_of(logs.begin(), logs.end(), is_used)) {
      streams.insert(streams.end(), name);
    }
  }
  return streams;
}

Log* StreamStore::find_log(const StreamName& stream, const Id& id) const {
  for (Log* log : journal_.partitions(stream)) {
    if (log->record().id == id) return log;
  }
  return nullptr;
}

Result<std::vector<AuditPoint>> StreamStore::audit(const StreamName& stream, int64_t first_minute) {
  std::vector<AuditPoint> points;
  for (const Tier tier : {Tier::spool, Tier::local, Tier::merged, Tier::mirror}) {
    for (const Log* log : journal_.partitions({stream.name, stream.tenant, tier})) {
      std::vector<std::string> groups{"", audited_repeats};
      for (const auto& [name, cursor] : log->cursors()) {
        if (is_group(name)) groups.push_back(name);
      }
      for (const std::string& group : groups) {
        WEIR_TRY(journal_.checked(
            journal_.audit().read(log->record().id, tier, group, first_minute, points)));
      }
    }
  }
  return points;
}

Result<StoreView> StreamStore::view() {
  StoreView view{.refusal = refusal().value_or(Error()).message};
  for (const auto& [name, logs] : journal_.streams()) {
    if (is_control(name)) continue;
    StreamView& stream = view.streams.emplace_back(StreamView{name, policy_of(name)});
    if (const auto refused = refusals_.find(name); refused != refusals_.end()) {
      stream.refusal = refused->second;
    }
    for (const Log* log : logs) {
      WEIR_LET(shown, journal_.checked(log->view()));
      stream.logs.push_back(std::move(shown));
    }
  }
  return view;
}

}  // namespace weir
