#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "actors/runtime/actor.hpp"

namespace weir {

template <class T>
class Watched;

/// The reading end of a `Watched<T>`. It can only be made from one.
template <class T>
class Watched<const T> {
 public:
  [[nodiscard]] std::shared_ptr<const T> get() const {
    const std::lock_guard lock(state_->mutex);
    return state_->value;
  }

  /// Has `actor` run `task` after each change, for as long as it lives. Changes that come quickly
  /// count as one.
  void follow(const Actor& actor, std::function<void()> task) const {
    const std::lock_guard lock(state_->mutex);
    state_->followers.push_back(
        actor.later([weak = std::weak_ptr(state_), &actor, task = std::move(task)] {
          if (auto state = weak.lock()) Watched(std::move(state)).follow(actor, task);
          task();
        }));
  }

 protected:
  struct State {
    std::mutex mutex;
    std::shared_ptr<const T> value = std::make_shared<const T>();
    std::vector<Task> followers;
  };

  explicit Watched(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

/// A value that many threads read, and that actors can follow. Copies share it; thread-safe.
template <class T>
class Watched : public Watched<const T> {
 public:
  Watched() : Watched<const T>(std::make_shared<typename Watched<const T>::State>()) {}

  /// `change` edits a copy. Followers hear of it only if that then differs.
  template <class Change>
  void update(Change change) const {
    auto& state = *this->state_;
    std::unique_lock lock(state.mutex);
    T next = *state.value;
    change(next);
    if constexpr (std::equality_comparable<T>) {
      if (next == *state.value) return;
    }
    state.value = std::make_shared<const T>(std::move(next));
    std::vector<Task> due = std::exchange(state.followers, {});
    lock.unlock();
    for (Task& task : due) task();
  }

  void set(T value) const {
    update([&](T& next) { next = std::move(value); });
  }
};

/// Has `actor` take `step` now, and again after each change of one of the values.
template <class Concrete, class... Values>
void track(Concrete& actor, void (Concrete::*step)(), const Values&... values) {
  (values.follow(actor, std::bind_front(step, &actor)), ...);
  (actor.*step)();
}

}  // namespace weir
