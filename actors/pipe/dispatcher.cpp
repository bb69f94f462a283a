#include "actors/pipe/dispatcher.hpp"

namespace weir {

void Dispatcher::push(PendingBatch pending) {
  const Flow flow = flow_of(*pending.events);
  probe().took(flow);
  probe().set_backlog(backlog_ += flow);
  if (gathered_flow_.bytes + flow.bytes > max_bytes_) dispatch();
  if (gathered_.empty()) due_ = now() + max_wait_;
  gathered_.push_back(std::move(pending));
  gathered_flow_ += flow;
  dispatch_if_due();
}

void Dispatcher::dispatch_if_due() {
  if (gathered_flow_.bytes >= max_bytes_ || now() >= due_) dispatch();
  if (!gathered_.empty()) alarm_.ring_by(due_);
}

void Dispatcher::dispatch() {
  if (gathered_.empty()) return;
  std::erase_if(gathered_, [](const PendingBatch& pending) { return pending.attempt.abandoned(); });
  for (const PendingBatch& pending : gathered_) probe().show(pending.events);
  const uint64_t number = next_number_++;
  // The count starts at 1 for this method, so it reaches 0 also if no forwarder takes anything.
  Open made{Dispatch(std::exchange(gathered_, {})), std::exchange(gathered_flow_, {}), 1};
  Open& open = open_.emplace(number, std::move(made)).first->second;
  AcceptedKinds routed;
  for (const Route& route : routes_) {
    routed.kinds |= route.accepted.kinds;
    routed.local_kinds |= route.accepted.local_kinds;
    for (Delivery& delivery : open.dispatch.select(route.accepted, max_bytes_)) {
      ++open.awaited;
      send(number, route, std::move(delivery));
    }
  }
  open.dispatch.drop_other_than(routed);
  on_delivered(number, {});
}

void Dispatcher::flush() {
  dispatch();
  for (const Route& route : routes_) route.fallbacker.tell(&protocol::Fallbacker::flush);
}

void Dispatcher::send(uint64_t number, const Route& route, Delivery delivery) {
  auto done =
      reply<std::vector<Undelivered>>(std::bind_front(&Dispatcher::on_delivered, this, number));
  // If the fallbacker dies, what follows must not get through ahead of these events.
  const Attempt* guarded = nullptr;
  for (const Slice& slice : delivery) {
    if (guarded == nullptr || *guarded != slice.attempt) {
      done = slice.attempt.guard(std::move(done));
    }
    guarded = &slice.attempt;
  }
  route.fallbacker.tell(&protocol::Fallbacker::deliver, std::move(delivery), std::move(done));
}

void Dispatcher::on_delivered(uint64_t number, Result<std::vector<Undelivered>> outcome) {
  Open& open = open_.at(number);
  if (outcome) open.dispatch.note(std::move(*outcome));
  if (--open.awaited > 0) return;
  probe().discarded(open.dispatch.finish());
  probe().passed(open.flow);
  probe().set_backlog(backlog_ -= open.flow);
  open_.erase(number);
}

void Dispatcher::drain(Instant deadline, Reply<> done) {
  dispatch();
  finish_while([this] { return !open_.empty(); }, 300ms, deadline, std::move(done));
}

}  // namespace weir
