// The part of Shipper that remembers who was sent what, and sends it again if that node is lost.

#include <fmt/core.h>

#include "actors/replication/shipper.hpp"
#include "messages/base/log.hpp"

namespace weir {

void Shipper::load_consignments(Reply<> done) {
  access_.stores->disk().tell(
      &protocol::State::list, StateTable::shipments, "",
      reply<std::vector<StateEntry>>([this, done = std::move(done)](const auto& kept) mutable {
        done({});
        if (!kept)
          return after(backoff_.next(runtime().random()), [this] { load_consignments({}); });
        for (const StateEntry& one : *kept) {
          const auto read = unpack<Consignment>(one.value.value_or(""));
          if (!read) return probe().stuck(read.error().within(one.key));
          consignments_[one.key] = *read;
        }
        loaded_ = true;
        review_consignments();
        review();
      }));
}

void Shipper::note_consignment(const StreamName& spool, const std::string& node,
                               const Parcel& parcel) {
  const auto topology = access_.cluster.topology.get();
  const Member* holder = topology->find(node);
  if (holder == nullptr || node == access_.cluster.name()) return;
  const std::string key = fmt::format("{} {} {}", spool.text(), parcel.partition, holder->id);
  const auto known = consignments_.find(key);
  if (known != consignments_.end() && known->second.first.offset <= parcel.entry.first) return;
  keep(key,
       consignments_[key] = {
           spool, node, holder->id, {.partition = parcel.partition, .offset = parcel.entry.first}});
}

// It goes to the store before the cursor moves, and so is durable no later.
void Shipper::keep(const std::string& key, const std::optional<Consignment>& consignment) {
  const StateEntry entry{key, consignment ? std::optional(pack(*consignment)) : std::nullopt};
  access_.stores->disk().tell(&protocol::State::put, StateTable::shipments, {entry},
                              reply([this, key](const Result<>& stored) {
                                if (stored) return backoff_.reset();
                                after(backoff_.next(runtime().random()), [this, key] {
                                  keep(key, consignments_.contains(key)
                                                ? std::optional(consignments_.at(key))
                                                : std::nullopt);
                                });
                              }));
}

void Shipper::review_consignments() {
  const auto topology = access_.cluster.topology.get();
  if (!loaded_ || topology->find(access_.cluster.name()) == nullptr) return;
  for (const auto& [key, sent] : std::map(consignments_)) {
    const Member* holder = topology->find(sent.node);
    if (holder != nullptr && holder->id == sent.id) continue;
    consignments_.erase(key);
    // One that has merely left has handed over what it had, or has come back already.
    const bool has_left = holder == nullptr && !topology->forgotten.contains(sent.id);
    auto done =
        reply<uint64_t>([this, has_left, name = key, lost = sent](const Result<uint64_t>& count) {
          if (!count) {
            consignments_[name] = lost;
            return after(backoff_.next(runtime().random()), [this] { review_consignments(); });
          }
          if (!has_left)
            log::warning("{} has lost its data: sending {} events of stream {} again", lost.node,
                         *count, lost.spool.text());
          keep(name, std::nullopt);
        });
    const Ref<protocol::Holds> store = access_.stores->disk();
    const CursorName cursor{sent.spool, spool_cursor};
    has_left ? store.tell(&protocol::Holds::rewind_to, cursor, second_copy_cursor, std::move(done))
             : store.tell(&protocol::Holds::rewind, cursor, sent.first, std::move(done));
  }
}

}  // namespace weir
