#pragma once

#include <algorithm>
#include <atomic>
#include <exception>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "messages/base/function.hpp"
#include "messages/base/result.hpp"

namespace weir {

/// The way back to whoever sent a request. It is answered exactly once: if it is destroyed first,
/// as happens when an actor dies with it, it answers `Code::interrupted`. So no request needs a
/// timer to notice a crash. It may be answered from any thread.
template <class T = void>
class Reply {
 public:
  using Handler = UniqueFunction<void(Result<T>)>;

  /// A reply that nobody waits for.
  Reply() = default;
  explicit Reply(Handler handler) : handler_(std::move(handler)) {}
  Reply(Reply&&) noexcept = default;
  Reply& operator=(Reply other) noexcept {
    std::swap(handler_, other.handler_);
    return *this;
  }
  ~Reply() {
    if (handler_) (*this)(fail(Code::interrupted, "interrupted by a restart"));
  }

  /// Whether an answer is still owed.
  explicit operator bool() const { return static_cast<bool>(handler_); }

  void operator()(Result<T> outcome) {
    if (Handler handler = std::move(handler_)) handler(std::move(outcome));
  }

 private:
  Handler handler_;
};

/// Makes several replies. Once all are answered and it is destroyed itself, it answers `done` with
/// their outcomes, in the order in which they were made. If an exception destroys it, some may
/// never have been made, and `done` is interrupted instead. Thread-safe.
template <class T = void>
class Gather {
 public:
  using Outcomes = std::vector<Result<T>>;

  explicit Gather(Reply<Outcomes> done) { state_->done = std::move(done); }
  Gather(const Gather&) = delete;
  Gather& operator=(const Gather&) = delete;
  ~Gather() {
    if (std::uncaught_exceptions() > exceptions_) state_->done = {};
  }

  [[nodiscard]] Reply<T> reply() const {
    const std::lock_guard lock(state_->mutex);
    state_->outcomes.push_back(fail(Code::interrupted, ""));
    return Reply<T>([state = state_, index = state_->outcomes.size() - 1](Result<T> outcome) {
      const std::lock_guard answering(state->mutex);
      state->outcomes[index] = std::move(outcome);
    });
  }

 private:
  struct State {
    ~State() { done(std::move(outcomes)); }

    std::mutex mutex;
    Outcomes outcomes;
    Reply<Outcomes> done;
  };

  std::shared_ptr<State> state_ = std::make_shared<State>();
  int exceptions_ = std::uncaught_exceptions();
};

inline Result<> first_failure(const Gather<>::Outcomes& each) {
  const auto failed = std::ranges::find_if(each, [](const Result<>& one) { return !one; });
  return failed == each.end() ? Result<>() : *failed;
}

/// For a request that goes to all who might have the thing.
inline Result<> first_failure_where_found(const Gather<>::Outcomes& each) {
  for (const Result<>& outcome : each) {
    if (!outcome && outcome.error().code != Code::not_found) return outcome;
  }
  return {};
}

/// A reply that answers `done` with what `convert` makes of its value, or with its error.
template <class From, class To, class Converter>
Reply<From> converting(Reply<To> done, Converter convert) {
  return Reply<From>(
      [done = std::move(done), convert = std::move(convert)](Result<From> outcome) mutable {
        if (!outcome) return done(fail(std::move(outcome.error())));
        if constexpr (std::is_void_v<From>) {
          done(convert());
        } else {
          done(convert(std::move(*outcome)));
        }
      });
}

/// Ties together pipelined requests that must take effect in order. When one fails the attempt is
/// abandoned on the spot, and those behind it are refused instead of overtaking it. The sender then
/// starts a new attempt from the first that failed. Copies share their state; thread-safe.
class Attempt {
 public:
  [[nodiscard]] bool abandoned() const { return *abandoned_ || (trunk_ && *trunk_); }
  void abandon() const { *abandoned_ = true; }

  /// An attempt that ends with this one, and whose own end does not affect this one.
  [[nodiscard]] Attempt branch() const {
    require(!trunk_, "a branch has no branches");
    Attempt made;
    made.trunk_ = abandoned_;
    return made;
  }

  /// `reply`, made to abandon this attempt before it reports a failure.
  template <class T>
  [[nodiscard]] Reply<T> guard(Reply<T> reply) const {
    return Reply<T>([attempt = *this, reply = std::move(reply)](Result<T> outcome) mutable {
      if (!outcome) attempt.abandon();
      reply(std::move(outcome));
    });
  }

  bool operator==(const Attempt&) const = default;
  /// The same for all copies, and for no other attempt while one of them lives.
  [[nodiscard]] const void* identity() const { return abandoned_.get(); }

 private:
  std::shared_ptr<std::atomic<bool>> abandoned_ = std::make_shared<std::atomic<bool>>(false);
  std::shared_ptr<const std::atomic<bool>> trunk_;
};

}  // namespace weir
