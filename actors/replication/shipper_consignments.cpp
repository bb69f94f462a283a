// The part of Shipper that remembers who was sent what, and sends it again if that node is lost.

#include <fmt/core.h>

#include "actors/replication/shipper.hpp"
#include "messages/base/log.hpp"
#include "messages/codecs/batch.hpp"
#include "persistence/streams/stream_store.hpp"

namespace weir {
namespace {

StreamName kept_in() { return {std::string(topic_prefix) + "_consignments"}; }

}  // namespace

void Shipper::load_consignments(Reply<> done) {
  access_.stores->disk().tell(
      &protocol::Store::checkpoints, kept_in(), "",
      reply<std::vector<Checkpoint>>([this, done = std::move(done)](const auto& kept) mutable {
        done({});
        if (!kept)
          return after(backoff_.next(runtime().random()), [this] { load_consignments({}); });
        for (const Checkpoint& one : *kept) {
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
  const Append request{
      .stream = kept_in(),
      .batch = empty_batch(default_tenant),
      .checkpoints = {{key, consignment ? std::optional(pack(*consignment)) : std::nullopt}}};
  access_.stores->disk().tell(
      &protocol::Store::append, request, Attempt(), reply([this, key](const Result<>& stored) {
        if (stored) return backoff_.reset();
        after(backoff_.next(runtime().random()), [this, key] {
          keep(key,
               consignments_.contains(key) ? std::optional(consignments_.at(key)) : std::nullopt);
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
    access_.stores->run(
        sent.spool,
        reply<uint64_t>([this, has_left, name = key, lost = sent](const Result<uint64_t>& count) {
          if (!count) {
            consignments_[name] = lost;
            return after(backoff_.next(runtime().random()), [this] { review_consignments(); });
          }
          if (!has_left)
            log::warning("{} has lost its data: sending {} events of stream {} again", lost.node,
                         *count, lost.spool.text());
          keep(name, std::nullopt);
        }),
        [has_left, lost = sent](StreamStore& store, Timestamp) {
          return has_left ? store.rewind_to({lost.spool, spool_cursor}, second_copy_cursor)
                          : store.rewind({lost.spool, spool_cursor}, lost.first);
        });
  }
}

}  // namespace weir
