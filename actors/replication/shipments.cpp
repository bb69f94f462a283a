#include "actors/replication/shipments.hpp"

#include <fmt/core.h>

#include "messages/base/log.hpp"

namespace weir {

void Shipments::load(Reply<> done) {
  auto on_listed = [this, done = std::move(done)](const auto& kept) mutable {
    done({});
    if (!kept) return after(backoff_, [this] { load({}); });
    for (const StateEntry& one : *kept) {
      const auto read = unpack<Shipment>(one.value.value_or(""));
      if (!read) return actor_.probe().stuck(read.error().within(one.key));
      shipments_[one.key] = *read;
    }
    loaded_ = true;
    cluster_.topology.follow(actor_, [this] { rewind_lost(); });
    rewind_lost();
    on_loaded_();
  };
  store_.tell(&protocol::State::list, StateTable::shipments, "",
              reply<std::vector<StateEntry>>(std::move(on_listed)));
}

void Shipments::note(const StreamName& spool, const Copy& holder, const Position& first) {
  if (holder.node == cluster_.name()) return;
  const std::string key = fmt::format("{} {} {}", spool.text(), first.partition, holder.id);
  const auto known = shipments_.find(key);
  if (known != shipments_.end() && known->second.first.offset <= first.offset) return;
  shipments_[key] = {spool, holder.node, holder.id, first};
  save(key);
}

std::map<std::string, std::string> Shipments::holders_of(const StreamName& spool) const {
  std::map<std::string, std::string> holders;
  for (const auto& [key, sent] : shipments_) {
    if (sent.spool == spool) holders.emplace(sent.node, sent.id);
  }
  return holders;
}

// It goes to the store before the cursor moves, and so is durable no later.
void Shipments::save(const std::string& key) {
  StateEntry entry{key};
  if (shipments_.contains(key)) entry.value = pack(shipments_.at(key));
  store_.tell(&protocol::State::put, StateTable::shipments, {entry},
              reply([this, key](const Result<>& stored) {
                stored ? backoff_.reset() : after(backoff_, [this, key] { save(key); });
              }));
}

/// A drained node may hand its log to the primary, whose disk then has both of the spare copies.
void Shipments::pass_on_from_drained(const Topology& topology) {
  const auto homes = cluster_.homes.get();
  for (const auto& [key, sent] : std::map(shipments_)) {
    const Member* holder = topology.find(sent.node);
    const Home* home = find_home(*homes, sent.spool.name);
    if (home != nullptr &&
        (sent.holder_has_left(topology) || (holder != nullptr && holder->draining)))
      note(sent.spool, {home->primary, home->primary_id}, sent.first);
  }
}

void Shipments::rewind_lost() {
  const auto topology = cluster_.topology.get();
  if (topology->find(cluster_.name()) == nullptr) return;
  pass_on_from_drained(*topology);
  for (const auto& [key, sent] : std::map(shipments_)) {
    const Member* holder = topology->find(sent.node);
    if (holder != nullptr && holder->id == sent.id) continue;
    shipments_.erase(key);
    const bool has_left = sent.holder_has_left(*topology);
    auto done = reply<uint64_t>([this, has_left, name = key, lost = sent](const auto& count) {
      if (!count) {
        shipments_[name] = lost;
        return after(backoff_, [this] { rewind_lost(); });
      }
      if (!has_left)
        log::warning("{} has lost its data: sending {} events of stream {} again", lost.node,
                     *count, lost.spool.text());
      save(name);
    });
    const CursorName cursor{sent.spool, spool_cursor};
    has_left ? store_.tell(&protocol::Holds::rewind_to, cursor, second_copy_cursor, std::move(done))
             : store_.tell(&protocol::Holds::rewind, cursor, sent.first, std::move(done));
  }
}

}  // namespace weir
