#pragma once

#include <map>
#include <vector>

#include "actors/pipe/dispatch.hpp"
#include "actors/runtime/actor.hpp"

namespace weir {

/// Gathers batches until they reach a size or an age, and hands each of a sender's forwarders the
/// kinds of event that it takes. It answers the queue once all of them are done with a batch, so a
/// crash takes nothing from it that is not on disk.
class Dispatcher final : public Actor, public protocol::Stage {
 public:
  struct Route {
    AcceptedKinds accepted;
    Ref<protocol::Fallbacker> fallbacker;
  };

  Dispatcher(Context& context, std::vector<Route> routes, uint64_t max_bytes, Duration max_wait)
      : Actor(context), routes_(std::move(routes)), max_bytes_(max_bytes), max_wait_(max_wait) {}

  void drain(Instant deadline, Reply<> done) override;
  [[nodiscard]] Details inspect() const override {
    return {{"dispatches open", std::to_string(open_.size())}};
  }

  void push(PendingBatch pending) override;
  void flush() override;

 private:
  struct Open {
    Dispatch dispatch;
    Flow flow;
    size_t awaited = 0;
  };

  void dispatch_if_due();
  void dispatch();
  void send(uint64_t number, const Route& route, Delivery delivery);
  void on_delivered(uint64_t number, Result<std::vector<Undelivered>> outcome);

  std::vector<Route> routes_;
  uint64_t max_bytes_;
  Duration max_wait_;
  std::vector<PendingBatch> gathered_;
  Flow gathered_flow_;
  Instant due_;
  Alarm alarm_{*this, [this] { dispatch_if_due(); }};
  std::map<uint64_t, Open> open_;
  uint64_t next_number_ = 0;
  Flow backlog_;
};

}  // namespace weir
