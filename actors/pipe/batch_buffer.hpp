#pragma once

#include <vector>

#include "actors/pipe/batcher.hpp"
#include "actors/runtime/actor.hpp"
#include "messages/protocols/pipe.hpp"

namespace weir {

/// Gathers parcels until they reach a size or an age. It stands behind the queue, so a crash takes
/// nothing from it that is not on disk.
class BatchBuffer final : public Actor, public protocol::Stage {
 public:
  BatchBuffer(Context& context, uint64_t max_bytes, Duration max_wait, Ref<protocol::Stage> next)
      : Actor(context), batcher_(max_bytes, max_wait), next_(std::move(next)) {}

  void drain(Instant deadline, Reply<> done) override;

  void push(std::vector<Parcel> parcels) override;
  void flush() override;

 private:
  void flush_if_due();
  void pass_on();

  Batcher<Parcel> batcher_;
  Ref<protocol::Stage> next_;
  Flow held_;
  Alarm alarm_{*this, [this] { flush_if_due(); }};
};

}  // namespace weir
