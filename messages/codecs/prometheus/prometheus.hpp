#pragma once

#include <unordered_map>

#include "messages/model/request_events.hpp"

namespace weir::prometheus {

/// When each of a target's running totals began, as far as its scrapes can tell: when it was first
/// seen, or else just after the last scrape before it fell.
class CounterStartTimes {
 public:
  Timestamp of(uint64_t series, double value, Timestamp time);
  /// Forgets the series that the scrape lacked.
  void end_scrape() { last_ = std::exchange(current_, {}); }

 private:
  struct Total {
    Timestamp start;
    Timestamp time;
    double value = 0;
  };

  std::unordered_map<uint64_t, Total> last_;
  std::unordered_map<uint64_t, Total> current_;
};

struct Page {
  std::string_view text;
  bool open_metrics = false;            ///< Also known by its last line. Its times are in seconds.
  CounterStartTimes* starts = nullptr;  ///< For `metric.start_time`.
};

/// Adds an event for each sample in Prometheus's text format, with `labels` before its own. A line
/// that cannot be read is rejected alone, by its number. A histogram's and a summary's series stay
/// apart, as they are in Prometheus.
void read_samples(Page page, const Attributes& labels, RequestEvents& incoming);

}  // namespace weir::prometheus
