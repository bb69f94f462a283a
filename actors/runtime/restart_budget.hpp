#pragma once

#include <deque>
#include <optional>

#include "messages/base/backoff.hpp"

namespace weir {

/// Decides when an actor that crashed is started again, and when to give up on it.
class RestartBudget {
 public:
  static constexpr size_t most_crashes = 10;
  static constexpr Duration period = 10s;

  /// How long one that was given up on rests before it is tried again.
  static constexpr Duration rest = 30s;

  /// The wait before the restart; nothing if this is one crash too many for the period.
  std::optional<Duration> on_crash(Instant now, Random& random) {
    if (crashes_.empty() || now - crashes_.back() > 2s) backoff_.reset();
    while (!crashes_.empty() && now - crashes_.front() > period) crashes_.pop_front();
    crashes_.push_back(now);
    if (crashes_.size() <= most_crashes) return backoff_.next(random);
    crashes_.clear();
    return std::nullopt;
  }

 private:
  std::deque<Instant> crashes_;
  Backoff backoff_{10ms, 500ms};
};

}  // namespace weir
