// The part of WholeMesh that checks the promises.

#include <fmt/core.h>

#include "sim/simulator/whole_mesh.hpp"
#include "sim/simulator/workload.hpp"

namespace weir::sim {

StreamName WholeMesh::copy_at(const MeshMachine& node) {
  return {events, std::string(default_tenant),
          node.name() == home_at(fleet_.broker()).primary ? Tier::merged : Tier::mirror};
}

template <class T, class Request>
Result<T> WholeMesh::in_store(MeshMachine& node, Request request) {
  if (!node.running() || !fleet_.broker().running()) return fail(Code::unavailable, "it is down");
  return node.machine().ask<T>(
      [&](Reply<T> done) { request(node.machine().store(), copy_at(node), std::move(done)); });
}

void WholeMesh::check_running() {
  review_casualties();
  for (MeshMachine& node : fleet_.nodes()) {
    // Each stage that reads may pass the limit by a batch.
    const MemoryBudget& memory = node.runtime().memory();
    world_.expect(memory.used() <= memory.intake.limit() + memory.delivery.limit() +
                                       8 * witness_.heaviest_batch_bytes(),
                  node.name() + " stays within its memory budget");
  }
  MeshMachine* node = fleet_.any_running();
  const auto view = node != nullptr ? node->machine().view() : StoreView();
  if (node == nullptr || !view || !view->refusal.empty()) return;
  check_bounds(*node, *view);
  for (const Ledger& ledger : ledgers_of(*view)) {
    world_.expect(
        ledger.balanced() && (damaged_ || ledger.tally.damaged == 0),
        fmt::format("the ledger of {} on {} balances: {} received, {} replayed, {} settled, "
                    "{} of them damaged, {} held",
                    ledger.cursor, node->name(), ledger.received, ledger.tally.replayed,
                    ledger.tally.settled(), ledger.tally.damaged, ledger.held));
  }
  if (node->has_role("analyzer")) check_analyzer(*node);
}

void WholeMesh::check_bounds(MeshMachine& node, const StoreView& view) {
  for (const StreamView& stream : view.streams) {
    uint64_t bytes = 0;
    for (const LogView& log : stream.logs) {
      bytes += log.bytes;
      world_.expect(damaged_ || log.lost == 0,
                    node.name() + " reports no loss where there is none");
    }
    // A log that is handed over comes whole, on top of what is there.
    const uint64_t shares =
        1 + stream.logs.size() - std::min<size_t>(stream.logs.size(), stream.policy.partitions);
    world_.expect(bytes / shares <= stream.policy.max_bytes + witness_.largest_batch_bytes(),
                  fmt::format("{} keeps {} within its quota", node.name(), stream.name.name));
  }
}

std::string WholeMesh::missing_event(const char* whom,
                                     const std::function<bool(const EventName&)>& has) const {
  for (const Client& client : clients_) {
    for (EventName event{client.source()}; event.number < client.total(); ++event.number) {
      if (!has(event) && !witness_.is_forfeited(client.id(), event.number))
        return fmt::format("{} lacks {} {}", whom, event.source, event.number);
    }
  }
  return "";
}

std::string WholeMesh::missing() {
  replay_dead_letters();
  review_casualties();
  if (!casualties_.empty()) return casualties_.front().node->name() + " has a hole";
  // A purge passes readers that hold nothing back.
  const auto seen = [&](const std::set<std::string>& bodies) {
    return [&](const EventName& event) {
      return witness_.has_purged(events) || bodies.contains(event.body());
    };
  };
  const std::vector<std::pair<const char*, std::function<bool(const EventName&)>>> readers{
      {"the pipe", [&](const EventName& event) { return fleet_.destination().has(event); }},
      {"the picky sender",
       [&](const EventName& event) {
         return event.debug() != fleet_.destination("picky").has(event) || letters_lost_;
       }},
      {"the consumer", seen(sightings_.followed)},
      {"the group", seen(sightings_.processed)}};
  for (const auto& [name, has] : readers) {
    if (std::string lacking = missing_event(name, has); !lacking.empty()) return lacking;
  }
  std::set<uint64_t> tails;
  for (MeshMachine* node : copies_) {
    const auto state =
        in_store<StreamState>(*node, [&](const auto& store, const StreamName& stream, auto done) {
          store.tell(&protocol::Store::stream_state, stream, std::move(done));
        });
    if (!state || state->logs.empty()) return node->name() + " lacks the stream";
    const StreamState::LogState& log = state->logs.front();
    tails.insert(log.tail);
    if (log.tail > 0 && (!log.cursors.contains("g") || log.cursors.at("g").offset != log.tail))
      return "the group lags at " + node->name();
  }
  const Home home = home_at(fleet_.broker());
  if (layout_.has_etcd && home.in_sync.size() + 1 < copies_.size())
    return "a mirror is not in sync";
  return tails.size() > 1 ? "a mirror lags" : missing_trees();
}

WholeMesh::Contents WholeMesh::contents_at(MeshMachine& node) {
  Contents contents;
  for (Position next{.epoch = UINT64_MAX};;) {
    const auto chunk =
        in_store<Chunk>(node, [&](const auto& store, const StreamName& stream, auto done) {
          store.tell(&protocol::Store::read, {stream, {next}, 1 * gib, UINT64_MAX, true}, 0s,
                     Attempt(), std::move(done));
        });
    if (!chunk || chunk->entries.empty()) return contents;
    next = {0, chunk->from.log, UINT64_MAX, chunk->end()};
    for (const Entry& entry : chunk->entries) {
      if (!entry.batch) continue;
      entry.inflate().value()->for_each([&](uint32_t index, const Event& event) {
        contents[entry.first + index] = {entry.epoch, std::string(event.body)};
      });
    }
  }
}

void WholeMesh::check_copies() {
  world_.expect(!witness_.has_purged(events) || layout_.tight_quota || fleet_.has_filled_disks,
                "nothing is purged while there is room");
  const bool whole = !damaged_ && !witness_.has_purged(events);
  uint64_t total = 0;
  for (const Client& client : clients_) total += client.total();
  Contents merged;
  for (MeshMachine* node : copies_) {
    const Contents own = contents_at(*node);
    world_.expect(!whole || own.size() == total,
                  fmt::format("{} has all {} events, not {}", node->name(), total, own.size()));
    for (const auto& [offset, event] : own) {
      world_.expect(merged.emplace(offset, event).first->second == event,
                    node->name() + " has the same log as the rest");
      const auto read = sightings_.by_offset.find(offset);
      world_.expect(
          !sightings_.offsets_last || read == sightings_.by_offset.end() ||
              read->second == event.second,
          fmt::format("{} keeps the event that was read at offset {}", node->name(), offset));
    }
    const auto points = in_store<std::vector<AuditPoint>>(
        *node, [&](const auto& store, const StreamName& stream, auto done) {
          store.tell(&protocol::Store::audit, stream, 0, std::move(done));
        });
    uint64_t audited = 0;
    for (const AuditPoint& point : points.value()) {
      if (point.tier == copy_at(*node).tier && point.group.empty()) audited += point.count.events;
    }
    world_.expect(!whole || audited == total, "the audit of " + node->name() + " agrees");
  }
  std::map<std::string, std::set<uint64_t>> numbers;
  for (const auto& [offset, stored] : merged) {
    const EventName event = EventName::of(stored.second);
    std::set<uint64_t>& earlier = numbers[event.source];
    world_.expect(may_reorder_ || earlier.upper_bound(event.number) == earlier.end(),
                  "each producer's order is kept");
    // A copy that got a gap in place of a damaged batch may merge its events again once promoted.
    const bool was_damaged = std::ranges::any_of(clients_, [&](const Client& client) {
      return client.source() == event.source && witness_.is_forfeited(client.id(), event.number);
    });
    const bool is_new = earlier.insert(event.number).second;
    world_.expect((is_new || was_damaged) && stored.second == event.body(),
                  fmt::format("{} {} is merged once, unchanged", event.source, event.number));
  }
}

/// Holds what the nodes say against what has arrived outside.
void WholeMesh::check_accounts() {
  uint64_t produced = 0;
  for (const Client& client : clients_) produced += client.total();
  const uint64_t arrived = fleet_.destination().distinct();
  const uint64_t absent = produced - arrived;
  uint64_t reported = 0;
  for (MeshMachine& node : fleet_.nodes()) {
    const StoreView view = node.machine().view().value();
    // A mirror that is forced to take over with no copy begins a new log, and so a new ledger.
    uint64_t in_former_logs = 0;
    for (const StreamView& stream : view.streams) {
      if (stream.name.name != events) continue;
      for (const LogView& log : stream.logs) {
        reported += log.lost;
        if (may_merge_again_ &&
            (stream.name.tier == Tier::merged || stream.name.tier == Tier::mirror))
          in_former_logs = witness_.purged_outside(events, log.id);
      }
    }
    for (const Ledger& ledger : ledgers_of(view)) {
      if (ledger.cursor != "read/all" || ledger.received == 0) continue;
      world_.expect(ledger.tally.expired == 0 && ledger.tally.dropped == 0,
                    "nothing that a sender is owed is purged");
      // A copy that got a gap in place of a damaged batch merges its events again once promoted.
      // So does one that lacks the log's start, and is forced to take over before it is in sync.
      const uint64_t merged_twice =
          damaged_ || may_merge_again_ ? std::max(ledger.received, produced) - produced : 0;
      // What it has delivered and not yet counted can be damaged.
      world_.expect((ledger.tally.delivered <= arrived + merged_twice &&
                     arrived <= ledger.tally.delivered + ledger.tally.damaged + in_former_logs),
                    fmt::format("the ledger has {} delivered, and {} have arrived",
                                ledger.tally.delivered, arrived));
    }
  }
  world_.expect(disk_lost_ || absent <= reported,
                fmt::format("{} events are lost to damage, and {} reported", absent, reported));
}

}  // namespace weir::sim
