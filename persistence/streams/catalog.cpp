#include "persistence/streams/catalog.hpp"

#include <algorithm>

#include "messages/base/lookup.hpp"
#include "messages/base/text.hpp"

namespace weir::streams {

Result<> Catalog::configure(Rules rules) {
  rules_ = std::move(rules);
  // Missing partitions are also made by the next append, so a failed disk need not fail this.
  if (!journal_.writable()) return {};
  for (const auto& [name, policy] : rules_.policies) {
    if (policy.queue) WEIR_TRY(move_queue(name, *policy.queue));
  }
  for (auto& [number, log] : journal_.logs()) {
    // Damage can take a spool's cursor, and nothing else would bring it back.
    if (log.record().stream.tier == Tier::spool && !log.cursors().contains(spool_cursor))
      hold_for_shipper(log);
    hold_for_merger(log);
    // Damage can undo the removal of a handover's cursor. That cursor stands at the end of the log
    // that was handed over, which is where the present one starts.
    log.remove_cursors([start = log.record().start](const std::string& name, const Cursor& cursor) {
      return name.starts_with(handover_cursor_prefix) && cursor.offset <= start;
    });
  }
  for (const auto& [stream, logs] : journal_.streams()) WEIR_TRY(find_or_create(stream));
  return {};
}

const StreamPolicy& Catalog::policy_of(const StreamName& stream) const {
  const StreamPolicies& policies = rules_.policies;
  auto found = stream.tier == Tier::local ? policies.end()
                                          : policies.find(policy_key(stream.name, stream.tier));
  if (found == policies.end()) found = policies.find(stream.name);
  static const StreamPolicy ordinary;
  static const StreamPolicy dead_letters{.retention = forever, .keep_delivered = false};
  static const StreamPolicy arriving{.retention = forever, .max_bytes = UINT64_MAX / 2};
  static const StreamPolicy topic{.retention = 7 * 24h, .max_bytes = 16 * mib};
  if (stream.tier == Tier::arriving) return arriving;
  if (found != policies.end() &&
      (stream.tenant == default_tenant || (found->second.listed && found->second.keep_delivered))) {
    return found->second;
  }
  if (is_control(stream)) return topic;
  return holds_dead_letters(stream) ? dead_letters : ordinary;
}

TenantQuota Catalog::quota_of(const std::string& tenant) const {
  const auto found = rules_.quotas.find(tenant);
  return found == rules_.quotas.end() ? TenantQuota() : found->second;
}

Duration Catalog::dedup_horizon_of(const StreamName& stream) const {
  return std::max(journal_.settings().dedup_horizon, policy_of(stream).retention);
}

Error Catalog::no_such_stream(const StreamName& stream) const {
  std::vector<std::string> known;
  for (const auto& [name, logs] : journal_.streams()) {
    if (name.tenant == stream.tenant && name.tier == stream.tier && !is_control(name))
      known.push_back(name.name);
  }
  return no_such("stream", stream.name, known);
}

Result<> Catalog::check_stream_count(const StreamName& stream, bool relayed) const {
  std::set<std::string_view> tenants_own;
  size_t count = 0;
  for (const auto& [name, logs] : journal_.streams()) {
    if (is_internal(name.name) || name.tier == Tier::arriving) continue;
    ++count;
    if (name.tenant == stream.tenant && name.name != stream.name) tenants_own.insert(name.name);
  }
  const uint32_t max_streams = journal_.settings().max_streams;
  if (count >= max_streams) {
    return fail(Code::invalid,
                "cannot create stream {}: this node has {} streams, which "
                "is the limit (node.max_streams)",
                quote(stream.name), max_streams);
  }
  const uint64_t quota = quota_of(stream.tenant).streams;
  if (relayed || quota == 0 || tenants_own.size() < quota) return {};
  return fail(Code::invalid,
              "cannot create stream {}: tenant {} has reached its quota of {} streams",
              quote(stream.name), quote(stream.tenant), quota);
}

Result<std::vector<Log*>> Catalog::find_or_create(const StreamName& stream, bool relayed) {
  const std::vector<Log*> existing = journal_.partitions(stream);
  if (stream.tier == Tier::merged || stream.tier == Tier::mirror) {
    if (!existing.empty()) return existing;
    return fail(Code::stale, "this node has no {} copy of stream {}", name_of(stream.tier),
                quote(stream.text()));
  }
  const uint32_t wanted = policy_of(stream).partitions;
  if (existing.size() >= wanted) return existing;
  WEIR_TRY(journal_.writable());
  if (existing.empty() && !is_internal(stream.name)) WEIR_TRY(check_stream_count(stream, relayed));
  for (size_t count = existing.size(); count < wanted; ++count) {
    Log& log = journal_.create_log(stream, random_.id());
    if (stream.tier == Tier::spool) hold_for_shipper(log);
    hold_for_merger(log);
    if (existing.empty()) continue;
    for (const auto& [name, cursor] : existing.front()->cursors()) {
      log.put_cursor(name, {.mode = cursor.mode, .generation = cursor.generation});
    }
  }
  return journal_.partitions(stream);
}

std::set<StreamName> Catalog::inventory() const {
  std::set<StreamName> streams;
  for (const auto& [name, logs] : journal_.streams()) {
    const auto is_used = [](const Log* log) { return log->tail() > log->record().start; };
    if (!is_control(name) && std::ranges::any_of(logs, is_used))
      streams.insert(streams.end(), name);
  }
  return streams;
}

Result<> Catalog::move_queue(const std::string& name, Tier tier) {
  const StreamName wanted{name, std::string(default_tenant), tier};
  const StreamName other{name, wanted.tenant, tier == Tier::spool ? Tier::local : Tier::spool};
  const std::vector<Log*> there = journal_.partitions(wanted);
  // Beside a spool, local partitions are what it has sent to this same node.
  if (journal_.partitions(other).empty() || (tier == Tier::spool && !there.empty())) return {};
  WEIR_LET(kept, journal_.checkpoints(other, ""));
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
    }
  }
  if (there.empty() || journal_.partitions(wanted).back()->bytes() == 0) return {};
  // New events must come after those that a sender is still owed.
  for (Log* own : there) journal_.move_log(*own, wanted);
  return journal_.checked(journal_.producers().inherit(
      journal_.partitions(wanted).front()->record().number, there.front()->record().number));
}

void Catalog::hold_for_shipper(Log& log) {
  log.put_cursor(spool_cursor,
                 {CursorMode::hold, log.head(), log.head(), 0, random_.next() >> 16U});
}

void Catalog::hold_for_merger(Log& log) const {
  const StreamName& stream = log.record().stream;
  if (!rules_.merged || (stream.tier != Tier::local && stream.tier != Tier::spool)) return;
  const char* name = stream.tier == Tier::local ? merge_cursor : second_copy_cursor;
  const bool wanted = rules_.merged->contains(stream.name);
  if (wanted == log.cursors().contains(name)) return;
  wanted ? log.put_cursor(name, {CursorMode::hold, log.head(), log.head()})
         : log.remove_cursor(name);
}

}  // namespace weir::streams
