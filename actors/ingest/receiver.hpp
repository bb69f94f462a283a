#pragma once

#include "actors/ingest/intake.hpp"
#include "actors/runtime/actor.hpp"

namespace weir {

/// A pipe's entrance for what a server is sent. It keeps nothing: the server does, until the
/// store's answer reaches it.
class Receiver final : public Actor, public protocol::Receiver {
 public:
  Receiver(Context& context, const FilterChainFactory& filters, Ref<protocol::Queue> queue)
      : Actor(context), intake_(filters(), *this), queue_(std::move(queue)) {}

  void offer(Offer offer, Attempt attempt, Reply<> done) override {
    if (attempt.abandoned()) return;
    queue_.tell(&protocol::Queue::append, intake_.seal(std::move(offer)), std::move(attempt),
                std::move(done));
  }

 private:
  Intake intake_;
  Ref<protocol::Queue> queue_;
};

}  // namespace weir
