#pragma once

#include "actors/pipe/fallback.hpp"
#include "actors/runtime/actor.hpp"

namespace weir {

/// Stands in front of one forwarder, and holds each delivery until it is sent or given up on.
class Fallbacker final : public Actor, public protocol::Fallbacker {
 public:
  Fallbacker(Context& context, FallbackPolicy policy, Concurrency concurrency,
             Ref<protocol::Forwarder> forwarder)
      : Actor(context), fallback_(policy, concurrency), forwarder_(std::move(forwarder)) {}

  [[nodiscard]] Details inspect() const override;

  void deliver(Delivery delivery, Reply<std::vector<Undelivered>> done) override;
  void flush() override { fallback_.expect_no_more(); }

 private:
  void send_due();
  void report(const Result<>& outcome);
  void on_outcome(uint64_t ticket, bool empty, const Result<>& outcome);

  Flow backlog_;
  Fallback fallback_;
  Ref<protocol::Forwarder> forwarder_;
  Alarm alarm_{*this, [this] { send_due(); }};
};

}  // namespace weir
