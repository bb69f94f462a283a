#include "actors/pipe/batch_buffer.hpp"

namespace weir {

void BatchBuffer::push(std::vector<Parcel> parcels) {
  for (Parcel& parcel : parcels) {
    const Flow flow = flow_of(*parcel.events);
    probe().took(flow);
    if (batcher_.would_overflow(flow.bytes)) pass_on();
    batcher_.add(std::move(parcel), flow.bytes, now());
    probe().set_backlog(held_ += flow);
  }
  flush_if_due();
}

void BatchBuffer::flush_if_due() {
  if (batcher_.due(now())) pass_on();
  if (const auto deadline = batcher_.deadline()) alarm_.ring_by(*deadline);
}

void BatchBuffer::flush() {
  pass_on();
  next_.tell(&protocol::Stage::flush);
}

void BatchBuffer::pass_on() {
  std::vector<Parcel> parcels = batcher_.take();
  if (parcels.empty()) return;
  for (const Parcel& parcel : parcels) probe().show(parcel.events);
  probe().passed(std::exchange(held_, {}));
  probe().set_backlog({});
  next_.tell(&protocol::Stage::push, std::move(parcels));
}

void BatchBuffer::drain(Instant /*deadline*/, Reply<> done) {
  pass_on();
  done({});
}

}  // namespace weir
