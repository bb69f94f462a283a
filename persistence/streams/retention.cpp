#include "persistence/streams/retention.hpp"

#include <algorithm>

#include "messages/base/log.hpp"
#include "messages/base/text.hpp"

namespace weir::streams {
namespace {

uint64_t bytes_of(const std::vector<Log*>& logs) {
  uint64_t bytes = 0;
  for (const Log* log : logs) bytes += log->bytes();
  return bytes;
}

/// Names the cursor that keeps the largest log from being purged, if one does.
std::optional<Error> refusal_by_holder(const std::vector<Log*>& largest_first, uint64_t max_bytes) {
  for (const Log* log : largest_first) {
    const auto* holder = log->slowest_holder();
    if (holder == nullptr || holder->second.offset >= log->record().tail) continue;
    return Error{
        Code::full,
        fmt::format("stream {} is full: it has reached its max_size of {}, and the cursor {} "
                    "holds {} events that it has yet to pass",
                    quote(log->record().stream.text()), format_size(max_bytes),
                    quote(holder->first), log->record().tail - holder->second.offset)};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Error> Retention::refusal() const {
  return journal_.failure() ? journal_.failure() : disk_full_;
}

std::string Retention::refusal_of(const StreamName& stream) const {
  const auto found = refusals_.find(stream);
  return found == refusals_.end() ? "" : found->second;
}

Result<> Retention::check_disk_room(uint64_t bytes) {
  // Each byte is written twice, and others use the disk too, so the estimate falls faster.
  constexpr uint64_t caution = 4;
  constexpr uint64_t longest_unchecked_bytes = 8 * mib;
  if (free_bytes_ > reserve_bytes_ + caution * bytes) {
    free_bytes_ -= caution * bytes;
    return {};
  }
  const uint64_t measured = journal_.disk().free_bytes();
  free_bytes_ = std::min(measured, reserve_bytes_ + longest_unchecked_bytes);
  const uint64_t taken = reserve_bytes_ + journal_.unwritten_bytes();
  if (measured >= taken + refused_bytes_) {
    disk_full_.reset();
    refused_bytes_ = 0;
  }
  if (measured >= taken + bytes) return {};
  refused_bytes_ = std::max(refused_bytes_, bytes);
  disk_full_ =
      Error{Code::full, fmt::format("the disk is full: less than the reserve of {} is free "
                                    "(node.disk_reserve)",
                                    format_size(reserve_bytes_))};
  return fail(*disk_full_);
}

Result<> Retention::make_room_for_tenant(const std::string& tenant, uint64_t bytes) {
  const uint64_t quota = catalog_.quota_of(tenant).disk_bytes;
  if (quota == 0) return {};
  std::vector<Log*> logs;
  for (auto& [number, log] : journal_.logs()) {
    if (log.record().stream.tenant == tenant) logs.push_back(&log);
  }
  const auto has_room = [&] { return bytes_of(logs) + bytes <= quota; };
  // What a spool has passed on is only a spare copy.
  for (Log* log : logs) {
    if (log->record().stream.tier != Tier::spool ||
        catalog_.policy_of(log->record().stream).replicated || has_room())
      continue;
    WEIR_TRY(journal_.checked(log->purge_bytes(log->bytes())));
  }
  if (has_room()) return {};
  return fail(Code::full, "tenant {} has reached its disk quota of {}", quote(tenant),
              format_size(quota));
}

Result<> Retention::make_room(const StreamName& stream, uint64_t bytes) {
  const uint64_t max_bytes = catalog_.policy_of(stream).max_bytes;
  std::vector<Log*> logs = journal_.partitions(stream);
  const auto excess = [&] { return std::max(bytes_of(logs) + bytes, max_bytes) - max_bytes; };
  if (excess() > 0) {
    std::ranges::stable_sort(logs, std::greater(), &Log::bytes);
    // A little more than is needed, so that the next batches need no search.
    const uint64_t step_bytes = std::min(max_bytes / 32, 4 * mib);
    for (Log* log : logs) {
      if (excess() == 0) break;
      WEIR_TRY(journal_.checked(log->purge_bytes(excess() + step_bytes)));
    }
  }
  // With no cursor in the way, a batch larger than the quota is taken, and purged by the next.
  if (const auto refusal = excess() > 0 ? refusal_by_holder(logs, max_bytes) : std::nullopt) {
    refusals_[stream] = refusal->message;
    return fail(*refusal);
  }
  if (bytes > 0 || bytes_of(logs) <= max_bytes / 2) refusals_.erase(stream);
  return {};
}

Result<> Retention::expire(Timestamp now) {
  free_bytes_ = 0;
  const Result<> room = check_disk_room(refused_bytes_);
  WEIR_TRY(expire_batches(now));
  if (!room) WEIR_TRY(purge_delivered());
  return expire_records(now);
}

Result<> Retention::expire_batches(Timestamp now) {
  for (const auto& [stream, logs] : journal_.streams()) {
    const StreamPolicy& policy = catalog_.policy_of(stream);
    for (Log* log : logs) {
      // The slack gathers a trickle of expiries into one purge.
      const Duration slack = std::min<Duration>(policy.retention / 16, 10min);
      WEIR_TRY(journal_.checked(policy.keep_delivered
                                    ? log->purge_before(now - policy.retention, slack)
                                    : log->purge_bytes(log->bytes())));
    }
    if (bytes_of(logs) > policy.max_bytes) std::ignore = make_room(stream, 0);
    const auto caught_up = [](const Log* log) {
      const auto* holder = log->slowest_holder();
      return holder == nullptr || holder->second.offset >= log->tail();
    };
    if (std::ranges::all_of(logs, caught_up)) refusals_.erase(stream);
  }
  return {};
}

Result<> Retention::purge_delivered() {
  // A stream that no cursor holds may have readers yet to come, so it keeps its retention. A mirror
  // is no reader: a pipe that was out of reach when the merge began has no cursor here yet.
  const auto delivers = [](const auto& named) {
    return named.second.mode != CursorMode::follow && mirror_in(named.first).empty();
  };
  for (auto& [number, log] : journal_.logs()) {
    if (std::ranges::none_of(log.cursors(), delivers)) continue;
    const uint64_t before = log.bytes();
    WEIR_TRY(journal_.checked(log.purge_bytes(std::max(before / 4, reserve_bytes_))));
    if (log.bytes() == before) continue;
    log::warning("the disk is full: {} of delivered events were purged early from stream {}",
                 format_size(before - log.bytes()), log.record().stream.name);
  }
  return {};
}

Result<> Retention::expire_records(Timestamp now) {
  if (now < audit_checked_ || now >= audit_checked_ + 1min) {
    constexpr Duration audit_horizon = 7 * 24h;
    audit_checked_ = now;
    WEIR_TRY(journal_.checked(journal_.audit().expire_some(now - audit_horizon)));
  }
  const Duration interval = std::min<Duration>(journal_.settings().dedup_horizon / 8, 1h);
  if (now >= producers_checked_ && now < producers_checked_ + interval) return {};
  const auto horizon = [&](uint32_t stream) {
    const auto log = journal_.logs().find(stream);
    if (log == journal_.logs().end()) return now;
    return now - catalog_.dedup_horizon_of(log->second.record().stream);
  };
  WEIR_LET(finished, journal_.checked(journal_.producers().expire_some(horizon)));
  if (finished) producers_checked_ = now;
  return {};
}

}  // namespace weir::streams
