#include "actors/replication/shipper.hpp"

#include "messages/model/control/placement.hpp"

namespace weir {
namespace {

constexpr uint64_t window_bytes = 16 * mib;

/// The topology usually tells of a failed node sooner. This is for when the broker is down too, or
/// when the fault is only on the way there.
constexpr Duration failover_time = 5s;
constexpr Duration outage_memory = 30s;
constexpr Duration confirmation_timeout = 2s;

}  // namespace

void Shipper::boot(Reply<> done) {
  access_.stores->inventory.follow(*this, [this] { review(); });
  merged_.follow(*this, [this] {
    for (auto& [spool, route] : routes_) {
      if (route.second_copy) route.second_copy->release();
    }
  });
  shipments_.load(std::move(done));
}

void Shipper::review() {
  if (!shipments_.is_loaded()) return;
  const auto inventory = access_.stores->inventory.get();
  std::erase_if(routes_, [&](const auto& entry) { return !inventory->contains(entry.first); });
  for (const StreamName& spool : *inventory) {
    if (spool.tier != Tier::spool || routes_[spool].reader) continue;
    Route& route = routes_[spool];
    route.reader = std::make_unique<CursorReader>(
        *this,
        Feed::Settings{access_.stores->disk(),
                       {spool, spool_cursor},
                       window_bytes,
                       [this, spool](PendingBatch pending) { ship(spool, std::move(pending)); },
                       [](uint32_t /*partition*/) {},
                       [this] { probe().set_backlog(in_flight()); }});
    route.reader->follow();
    route.second_copy
        .emplace(*this,
                 SecondCopy::Settings{
                     spool, access_.stores->disk(), access_.calls, merged_, route.destination,
                     [this, spool, &route] { return destination(spool, route.destination); }},
                 shipments_.holders_of(spool))
        .release();
  }
}

void Shipper::ship(const StreamName& spool, PendingBatch pending) {
  if (pending.attempt.abandoned()) return;
  Route& route = routes_.at(spool);
  const StreamName stream{spool.name, spool.tenant};
  const std::string wanted = destination(spool, route.destination);
  if (wanted.empty()) {
    return pending.done(
        fail(Code::unavailable, "stream {} waits for {}", stream.text(),
             access_.stores->policy(spool).replicated ? "a second node" : "an active collector"));
  }
  // The old node's answers come first: what it has stored must not be sent to another as well.
  if (route.unanswered > 0 && (wanted != route.destination || !route.postponed.empty())) {
    return route.postponed.push_back(std::move(pending));
  }
  route.destination = wanted;
  ++route.unanswered;
  const auto topology = access_.cluster.topology.get();
  if (const Member* holder = topology->find(wanted)) {
    shipments_.note(spool, {holder->name, holder->id},
                    {.partition = pending.partition, .offset = pending.entry.first});
    route.second_copy.value().add_holder(*holder);
  }
  route.second_copy.value().release();
  const Flow flow{pending.end - pending.begin, pending.entry.batch->bytes().size()};
  probe().took(flow);
  const Attempt attempt = pending.attempt;
  auto stored =
      reply([this, spool, wanted, flow, partition = pending.partition, end = pending.entry.end,
             attempt, done = std::move(pending.done)](const Result<>& outcome) mutable {
        note_outcome(wanted, outcome);
        if (outcome) probe().passed(flow);
        if (outcome && !attempt.abandoned() && routes_.contains(spool)) {
          routes_.at(spool).stored[partition] = end;
          settle_confirmations();
        }
        done(outcome.map([&] { return Outcome{{.delivered = flow.events}}; })
                 .map_error([&](const Error& error) { return error.within(wanted); }));
        const auto answered = routes_.find(spool);
        if (answered == routes_.end() || answered->second.unanswered == 0 ||
            --answered->second.unanswered > 0)
          return;
        for (PendingBatch& next : std::exchange(answered->second.postponed, {}))
          ship(spool, std::move(next));
      });
  access_.streams_at(wanted, stream)
      .tell(&protocol::Streams::append,
            Append{.stream = stream,
                   .batch = pending.entry.batch,
                   .events = pending.entry.events,
                   .partition_key = checksum(access_.cluster.name()) + pending.partition,
                   .relayed = true},
            attempt, attempt.guard(std::move(stored)));
}

std::string Shipper::destination(const StreamName& spool, const std::string& current) const {
  std::set<std::string> unreachable;
  for (const auto& [node, outage] : failing_) {
    if (outage.last - outage.since >= failover_time && now() - outage.last < outage_memory)
      unreachable.insert(node);
  }
  return placement::destination_of(*access_.cluster.topology.get(), access_.cluster.self,
                                   {spool.name, spool.tenant}, current, unreachable,
                                   access_.stores->policy(spool).replicated);
}

void Shipper::confirm(StreamName spool, Reply<> done) {
  if (destination(spool, routes_.contains(spool) ? routes_.at(spool).destination : "").empty()) {
    return done(fail(Code::unavailable,
                     "stream {} has 'acks: replicated', and no second node can take it now",
                     spool.text()));
  }
  access_.stores->disk().tell(
      &protocol::Store::locate, spool, std::nullopt, spool_cursor,
      reply<Located>([this, spool, done = std::move(done)](const Result<Located>& found) mutable {
        if (!found) return done(fail(Code::unavailable, found.error().message));
        Confirmation wanted{found->tails, now() + confirmation_timeout, std::move(done)};
        for (size_t i = 0; i < found->from.size(); ++i) {
          if (found->from[i].offset == found->tails[i].offset) wanted.tails[i].offset = 0;
        }
        review();
        routes_[spool].confirmations.push_back(std::move(wanted));
        settle_confirmations();
      }));
}

void Shipper::settle_confirmations() {
  for (auto& [spool, route] : routes_) {
    route.confirmations.remove_if([&, &own = route, &name = spool](Confirmation& wanted) {
      const auto has_it = [&](const Position& tail) {
        return own.stored[tail.partition] >= tail.offset;
      };
      if (std::all_of(wanted.tails.begin(), wanted.tails.end(), has_it)) wanted.done({});
      if (now() >= wanted.deadline) {
        wanted.done(fail(Code::unavailable,
                         "stream {} has 'acks: replicated', and no second node has taken it in {}",
                         name.text(), format_duration(confirmation_timeout)));
      }
      if (wanted.done) alarm_.ring_by(wanted.deadline);
      return !wanted.done;
    });
  }
}

void Shipper::note_outcome(const std::string& node, const Result<>& outcome) {
  const auto topology = access_.cluster.topology.get();
  const bool in_maintenance =
      topology->find(node) != nullptr && topology->find(node)->state == MemberState::maintenance;
  if (outcome || in_maintenance || outcome.error().code == Code::full ||
      outcome.error().code == Code::invalid) {
    failing_.erase(node);
  } else if (outcome.error().code == Code::unavailable) {
    auto& [since, last] = failing_.try_emplace(node, Outage{now(), now()}).first->second;
    if (now() - std::exchange(last, now()) > outage_memory) since = now();
  }
}

Flow Shipper::in_flight() const {
  Flow total;
  for (const auto& [spool, route] : routes_)
    total += route.reader ? route.reader->in_flight() : Flow();
  return total;
}

void Shipper::drain(Instant deadline, Reply<> done) {
  finish_while([this] { return in_flight().events > 0; }, 300ms, deadline, std::move(done));
}

std::map<StreamName, std::string> Shipper::destinations() const {
  std::map<StreamName, std::string> all;
  for (const auto& [spool, route] : routes_) {
    if (!route.destination.empty()) all[spool] = route.destination;
  }
  return all;
}

Details Shipper::inspect() const {
  Details details;
  for (const auto& [spool, route] : routes_) {
    details.emplace_back(spool.text(),
                         route.destination.empty() ? "not sent yet" : route.destination);
  }
  return details;
}

}  // namespace weir
