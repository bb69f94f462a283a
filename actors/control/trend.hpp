#pragma once

#include <deque>

#include "messages/model/control/bus_event.hpp"

namespace weir {

/// Samples over a sliding window of time.
class VitalsWindow {
 public:
  void add(Instant time, Vitals vitals, Duration window);

  [[nodiscard]] bool empty() const { return samples_.empty(); }
  [[nodiscard]] Vitals latest() const { return samples_.back().second; }

  /// A gradient is a least-squares slope. A second derivative is the change from the first half's
  /// slope to the second's.
  [[nodiscard]] HealthStats stats(std::string cluster = {}, std::string member = {}) const;

 private:
  std::deque<std::pair<Instant, Vitals>> samples_;
};

/// Where a measure will be after `ahead`, if it goes on like this.
double predict(const Trend& trend, Duration ahead);

}  // namespace weir
