#include "actors/pipe/dispatcher.hpp"

namespace weir {

void Dispatcher::push(std::vector<Parcel> parcels) {
  std::erase_if(parcels, [](const Parcel& parcel) { return parcel.attempt.abandoned(); });
  Flow flow;
  for (const Parcel& parcel : parcels) {
    flow += flow_of(*parcel.events);
    probe().show(parcel.events);
  }
  probe().took(flow);
  probe().set_backlog(backlog_ += flow);
  const uint64_t number = next_number_++;
  // It awaits this method too, in case no forwarder takes anything.
  Open& open = open_.emplace(number, Open{Dispatch(std::move(parcels)), flow, 1}).first->second;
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
  finish_while([this] { return !open_.empty(); }, 300ms, deadline, std::move(done));
}

}  // namespace weir
