#include "actors/pipe/fallbacker.hpp"

#include <stdexcept>

namespace weir {

void Fallbacker::deliver(Delivery delivery, Reply<std::vector<Undelivered>> done) {
  const Flow flow = measure(delivery);
  probe().took(flow);
  probe().set_backlog(backlog_ += flow);
  for (const Slice& slice : delivery) probe().show(slice.events, slice.begin, slice.end);
  auto count = [this, flow,
                done = std::move(done)](Result<std::vector<Undelivered>> outcome) mutable {
    if (outcome) {
      uint64_t given_up = 0;
      for (const Undelivered& one : *outcome) given_up += one.slice.count();
      probe().discarded(given_up);
      if (given_up > 0) {
        probe().gave_up(outcome->front().reason ? "keeping events as dead letters"
                                                : "dropping events");
      }
      probe().passed({flow.events - given_up, given_up == flow.events ? 0 : flow.bytes});
      probe().set_backlog(backlog_ -= flow);
    }
    done(std::move(outcome));
  };
  fallback_.add(std::move(delivery), Reply<std::vector<Undelivered>>(std::move(count)));
  send_due();
}

void Fallbacker::send_due() {
  for (Fallback::Send& send : fallback_.take_due(now())) {
    auto handle =
        reply(std::bind_front(&Fallbacker::on_outcome, this, send.ticket, send.delivery.empty()));
    // As `Attempt::guard`, but a partial success stops nothing.
    Reply<> done(
        [attempt = fallback_.attempt(), handle = std::move(handle)](Result<> outcome) mutable {
          if (!Fallback::was_taken(outcome)) attempt.abandon();
          handle(std::move(outcome));
        });
    forwarder_.tell(&protocol::Forwarder::forward, std::move(send.delivery), fallback_.attempt(),
                    std::move(done));
  }
  if (fallback_.waiting() == 0) probe().gave_up({});
  if (const auto time = fallback_.resumes_at()) alarm_.ring_by(*time);
}

void Fallbacker::report(const Result<>& outcome) {
  if (outcome) {
    probe().unstuck();
  } else if (outcome.error().remedy() == Remedy::fatal) {
    throw std::runtime_error(outcome.error().message);
  } else if (outcome.error().code == Code::invalid) {
    probe().error(outcome.error());
  } else if (outcome.error().code != Code::interrupted) {
    probe().stuck(outcome.error());
  }
}

void Fallbacker::on_outcome(uint64_t ticket, bool empty, const Result<>& outcome) {
  if (!empty) report(outcome);
  fallback_.on_outcome(ticket, outcome, now(), runtime().random());
  send_due();
}

Details Fallbacker::inspect() const {
  Details details{{"deliveries waiting", std::to_string(fallback_.waiting())},
                  {"in flight", std::to_string(fallback_.in_flight())}};
  if (const uint64_t limit = fallback_.limit(); limit != UINT64_MAX)
    details.emplace_back("in flight limit", std::to_string(limit));
  if (const auto time = fallback_.resumes_at()) {
    details.emplace_back("next try in", format_duration(*time - now()));
  }
  return details;
}

}  // namespace weir
