#include "actors/ingest/publisher.hpp"

#include <array>

#include "messages/codecs/batch.hpp"

namespace weir {

Publisher::Publisher(IngressPtr ingress, TargetPtr target, StreamName entrance,
                     std::optional<Id> producer)
    : ingress_(std::move(ingress)),
      stream_(std::move(entrance)),
      producer_(producer ? *producer : ingress_->runtime().random().id()) {
  shared_->target = std::move(target);
  if (!producer) next_sequence_ = 0;
}

Result<> Publisher::Shared::settle(Result<> outcome) {
  const std::lock_guard lock(mutex);
  if (first_error) first_error = std::move(outcome);
  return first_error;
}

Result<> Publisher::admit(uint64_t bytes) {
  WEIR_TRY(shared_->settle({}));
  const Ingest& node = ingress_->node();
  const auto basis = std::pair(node.cluster.topology.get(), node.identity.profile.get());
  if (std::exchange(basis_, basis) != basis && node.entrance(stream_) != stream_)
    return fail(Code::unavailable, "the stream is now kept elsewhere");
  WEIR_TRY(ingress_->check_room({&shared_->target, 1}));
  return ingress_->spend(stream_.tenant, bytes);
}

void Publisher::publish(uint64_t first_sequence, PayloadPtr events, std::string_view frame,
                        Reply<> done) {
  const uint32_t count = events->count();
  if (count == 0) return done({});
  if (next_sequence_) first_sequence = std::exchange(*next_sequence_, *next_sequence_ + count);
  if (first_sequence > UINT64_MAX - count)
    return done(fail(Code::invalid, "the sequence numbers overflow"));
  const Flow flow = flow_of(*events);
  // This leaves the attempt as it is, since the calls before this one have been paid for.
  if (Result<> admitted = admit(flow.bytes); !admitted)
    return done(shared_->settle(std::move(admitted)));

  Submission submission{.producer = producer_,
                        .first_sequence = first_sequence,
                        .connection = producer_.low,
                        .stream = stream_};
  if (!frame.empty()) {
    const std::array run{Run{producer_, first_sequence, count, count}};
    submission.batch = wrap_batch(stream_.tenant, run, *events, frame);
    // Under pressure the inflated form, which only saves readers some work, is let go.
    const Credit& memory = ingress_->runtime().memory().intake;
    if (memory.available() < memory.limit() / 2) events = nullptr;
  }
  submission.events.push_back(std::move(events));
  ingress_->submit(*shared_->target, std::move(submission), flow, shared_->attempt,
                   Reply<>([shared = shared_, done = std::move(done)](Result<> stored) mutable {
                     if (stored) return done({});
                     shared->attempt.abandon();
                     done(shared->settle(std::move(stored)));
                   }));
}

Publisher Publishers::open(const StreamName& stream, std::optional<Id> producer) {
  StreamName entrance = ingress_->node().entrance(stream);
  const std::lock_guard lock(mutex_);
  if (targets_.size() >= prune_at_) {
    std::erase_if(targets_, [](const auto& entry) { return entry.second.expired(); });
    prune_at_ = 2 * targets_.size() + 64;
  }
  TargetPtr target = targets_[entrance].lock();
  if (!target) {
    Runtime& runtime = ingress_->runtime();
    const Credit& memory = runtime.memory().intake;
    targets_[entrance] = target = std::make_shared<IngestTarget>(IngestTarget{
        runtime.directory().ref<protocol::Receiver>("/ingest/rpc"), memory.window(memory.limit())});
  }
  return {ingress_, std::move(target), std::move(entrance), producer};
}

}  // namespace weir
