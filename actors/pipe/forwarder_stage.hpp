#pragma once

#include <memory>

#include "actors/pipe/forwarder.hpp"
#include "actors/runtime/actor.hpp"

namespace weir {

/// The actor around a forwarder plugin. It counts, so that no plugin has to.
class ForwarderStage final : public Actor, public protocol::Forwarder {
 public:
  ForwarderStage(Context& context, const ForwarderFactory& make)
      : Actor(context), plugin_(make()) {}

  void forward(Delivery delivery, Attempt attempt, Reply<> done) override;

 private:
  std::unique_ptr<weir::Forwarder> plugin_;
  Flow backlog_;
};

}  // namespace weir
