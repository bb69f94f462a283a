#include "sim/simulator/wire.hpp"

namespace weir::sim {

Wire::Ends Wire::connect(World& world) {
  Ends ends{std::make_shared<Wire>(world), std::make_shared<Wire>(world)};
  ends.first->self_ = ends.second->other_ = ends.first;
  ends.second->self_ = ends.first->other_ = ends.second;
  return ends;
}

Wire::~Wire() {
  if (passable_()) cut();
}

void Wire::listen(Listener listener) {
  listener_ = std::move(listener);
  hand_on();
}

void Wire::hand_on() {
  if (!listener_.on_message) return;
  const auto alive = self_.lock();
  for (std::string& message : std::exchange(unread_, {})) listener_.on_message(std::move(message));
  if (break_told_)
    std::exchange(listener_, {}).on_break({Code::unavailable, "the connection was closed"});
}

void Wire::send(std::string message) {
  const Duration delay =
      toll_(message.size()) + world_.random().up_to(world_.random().one_in(50) ? 100ms : 2ms);
  unsent_bytes_ += message.size();
  unsent_.emplace_back(world_.now() + delay, std::move(message));
  if (unsent_.size() == 1) deliver_after(delay);
}

void Wire::deliver_after(Duration delay) {
  world_.after(delay, [self = self_] {
    if (const auto end = self.lock()) end->deliver();
  });
}

void Wire::deliver() {
  const auto other = other_.lock();
  // One at a time, since whoever reads a message may close the link.
  if (passable_() && unsent_.front().first <= world_.now()) {
    std::string message = std::move(unsent_.front().second);
    unsent_.pop_front();
    unsent_bytes_ -= message.size();
    if (other && !other->broken_) {
      other->received_bytes_ += message.size();
      other->unread_.push_back(std::move(message));
    }
  }
  if (!unsent_.empty()) deliver_after(passable_() ? unsent_.front().first - world_.now() : 200ms);
  if (other) other->hand_on();
}

void Wire::cut() {
  for (const auto& weak : {self_, other_}) {
    const auto end = weak.lock();
    if (!end || std::exchange(end->broken_, true)) continue;
    world_.after(world_.random().up_to(50ms), [weak] {
      const auto told = weak.lock();
      if (!told) return;
      told->break_told_ = true;
      told->hand_on();
    });
  }
}

}  // namespace weir::sim
