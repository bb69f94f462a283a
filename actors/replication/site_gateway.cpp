#include "actors/replication/site_gateway.hpp"

#include "messages/model/control/placement.hpp"

namespace weir {
namespace {

constexpr Duration longest_fetch = 10s;
/// A read that would not wait for events still waits this long for another's fetch.
constexpr Duration joining_time = 1s;
constexpr Duration avoidance = 10s;
constexpr Duration cache_expiry = 10min;
constexpr uint64_t read_ahead_bytes = 1 * mib;

/// Whether what `ahead` wants next comes with or after what `behind` does.
bool may_join(const Read& ahead, const Read& behind) {
  const auto is_covered = [&](const Position& own) {
    return own.offset < ahead.until && std::ranges::any_of(behind.from, [&](const Position& other) {
             return other.log == own.log && other.offset <= own.offset;
           });
  };
  return ahead.stream == behind.stream && ahead.from.size() == behind.from.size() &&
         std::ranges::all_of(ahead.from, is_covered);
}

}  // namespace

Details SiteGateway::inspect() const {
  return {{"kept", format_size(cache_.bytes())}, {"fetching", std::to_string(fetches_.size())}};
}

void SiteGateway::read(std::string node, Read request, Duration wait, Attempt attempt,
                       Reply<Chunk> done) {
  std::erase_if(avoided_, [&](const auto& entry) { return entry.second <= now(); });
  const std::string gateway =
      placement::gateway_of(*cluster_.topology.get(), cluster_.self, request.stream);
  if (gateway == cluster_.name() || avoided_.contains(gateway))
    return read_for_site(std::move(node), std::move(request), wait, attempt, std::move(done));
  calls_.call_while(gateway, calls::read_across, attempt,
                    reply<Chunk>([=, this, done = std::move(done)](Result<Chunk> chunk) mutable {
                      if (chunk || attempt.abandoned()) return done(std::move(chunk));
                      avoided_[gateway] = now() + avoidance;
                      read_for_site(node, request, wait, attempt, std::move(done));
                    }),
                    node, request, wait);
}

void SiteGateway::read_for_site(std::string node, Read request, Duration wait, Attempt attempt,
                                Reply<Chunk> done) {
  used_at_ = now();
  alarm_.ring_by(used_at_ + cache_expiry);
  serve({std::move(node), std::move(request), now() + wait, std::move(attempt), std::move(done)});
}

void SiteGateway::serve(PendingRead pending) {
  if (pending.attempt.abandoned()) return;
  if (auto kept = cache_.find(pending.node, pending.request)) {
    probe().passed(stored_flow(*kept));
    return pending.done(std::move(*kept));
  }
  for (auto& [number, other] : fetches_) {
    if (other.first.node != pending.node || !may_join(pending.request, other.first.request))
      continue;
    const Instant until = std::max(pending.deadline, now() + joining_time);
    alarm_.ring_by(until);
    other.joined.emplace_back(until, std::move(pending));
    return;
  }
  fetch(std::move(pending));
}

void SiteGateway::fetch(PendingRead pending) {
  Read request = pending.request;
  request.by_stored_size = true;
  request.max_bytes = std::min(read_ahead_bytes, throttle_->read_bytes(pending.node));
  // With one log, what lies past the end that was asked for will be wanted next.
  if (request.from.size() == 1 && request.from.front().offset < request.until)
    request.until = UINT64_MAX;
  calls_.call_while(
      pending.node, calls::read, life_,
      reply<Chunk>([this, number = next_number_, node = pending.node](Result<Chunk> chunk) {
        const Duration pause = chunk ? throttle_->took(node, *chunk, now()) : Duration();
        if (pause == Duration()) return on_fetched(number, std::move(chunk));
        after(pause, [this, number, chunk] { on_fetched(number, chunk); });
      }),
      request, std::clamp<Duration>(pending.deadline - now(), 0s, longest_fetch));
  fetches_[next_number_++].first = std::move(pending);
}

void SiteGateway::on_fetched(uint64_t number, Result<Chunk> chunk) {
  auto [first, joined] = std::move(fetches_.extract(number).mapped());
  if (!chunk) {
    if (chunk.error().code == Code::unavailable) cache_.distrust(first.node);
    for (auto& [until, other] : joined) other.done(chunk);
    return first.done(chunk);
  }
  probe().took(stored_flow(*chunk));
  cache_.keep(first.node, first.request.stream, *chunk);
  if (chunk->entries.empty() && now() < first.deadline) {
    serve(std::move(first));
  } else {
    trim_to(*chunk, first.request);
    probe().passed(stored_flow(*chunk));
    first.done(std::move(chunk));
  }
  for (auto& [until, other] : joined) serve(std::move(other));
}

void SiteGateway::expire() {
  std::vector<PendingRead> overdue;
  for (auto& [number, each] : fetches_) {
    each.joined.remove_if([&](std::pair<Instant, PendingRead>& other) {
      const bool due = other.first <= now();
      due ? overdue.push_back(std::move(other.second)) : alarm_.ring_by(other.first);
      return due;
    });
  }
  for (PendingRead& pending : overdue) {
    if (!pending.attempt.abandoned()) fetch(std::move(pending));
  }
  now() < used_at_ + cache_expiry ? alarm_.ring_by(used_at_ + cache_expiry) : cache_.clear();
}

}  // namespace weir
