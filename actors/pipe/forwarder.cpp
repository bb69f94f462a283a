#include "actors/pipe/forwarder.hpp"

#include "actors/pipe/dispatch.hpp"

namespace weir {

void ForwarderStage::forward(Delivery delivery, Attempt attempt, Reply<> done) {
  if (attempt.abandoned()) return;
  if (delivery.empty()) return plugin_->send_empty(attempt, std::move(done));
  const Flow flow = measure(delivery);
  probe().took(flow);
  probe().set_backlog(backlog_ += flow);
  for (const Slice& slice : delivery) probe().show(slice.events, slice.begin, slice.end);
  auto count = reply([this, flow](const Result<>& outcome) {
    probe().set_backlog(backlog_ -= flow);
    if (outcome) probe().passed(flow);
  });
  // The fallbacker is answered directly, so that a failure stops what is behind it at once.
  plugin_->send(
      delivery, attempt,
      Reply<>([count = std::move(count), done = std::move(done)](const Result<>& outcome) mutable {
        done(outcome);
        count(outcome);
      }));
}

}  // namespace weir
