#include "sim/simulator/destination.hpp"

namespace weir::sim {

void Destination::set_mood(Mood mood) {
  mood_ = mood;
  for (Reply<>& done : std::exchange(unanswered_, {})) {
    done(fail(Code::unavailable, name_ + " timed out"));
  }
}

void Destination::receive(const Delivery& delivery, const Attempt& attempt, Reply<> done) {
  if (attempt.abandoned()) return;
  if (mood_ == Mood::hung) return unanswered_.push_back(std::move(done));
  const bool stumbles = mood_ == Mood::flaky && world_.random().one_in(3);
  if (mood_ == Mood::down || (stumbles && world_.random().one_in(2))) {
    return done(fail(Code::unavailable, name_ + " is down"));
  }
  bool poisoned = false;
  for (const Slice& slice : delivery) {
    slice.events->for_each(slice.begin, slice.end, [&](uint32_t /*index*/, const Event& event) {
      poisoned = poisoned || (picky_ && EventName::of(event.body).poison());
    });
  }
  if (poisoned) return done(fail(Code::invalid, "poison"));
  for (const Slice& slice : delivery) {
    slice.events->for_each(slice.begin, slice.end,
                           [&](uint32_t /*index*/, const Event& event) { keep(event); });
  }
  world_.note(fmt::format("{} has {} events and {} repeats", name_, distinct_, repeats_));
  if (stumbles) return done(fail(Code::unavailable, name_ + " lost its answer"));
  world_.after(world_.random().up_to(5ms), [done = std::move(done)]() mutable { done({}); });
}

void Destination::request(const Delivery& delivery, Reply<> done) {
  world_.after(world_.random().up_to(world_.random().one_in(4) ? 200ms : 20ms),
               [this, delivery, done = std::move(done)]() mutable {
                 receive(delivery, Attempt(), std::move(done));
               });
}

void Destination::keep(const Event& event) {
  const EventName name = EventName::of(event.body);
  world_.expect(event.body == name.body() && event.kind == name.kind(),
                "an event arrives as it was sent");
  if (has(name)) {
    ++repeats_;
    return;
  }
  std::vector<bool>& seen = seen_[name.source];
  seen.resize(std::max(seen.size(), name.number + 1));
  seen[name.number] = true;
  ++distinct_;
  uint64_t& newest = newest_[{name.source, event.kind}];
  if (ordered_ && name.number < newest) {
    world_.expect(false,
                  fmt::format("{} gets {} {} before {}", name_, name.source, name.number, newest));
  }
  newest = std::max(newest, name.number);
}

bool Destination::has(const EventName& event) const {
  const auto seen = seen_.find(event.source);
  return seen != seen_.end() && event.number < seen->second.size() && seen->second[event.number];
}

}  // namespace weir::sim
