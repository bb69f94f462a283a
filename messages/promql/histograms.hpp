#pragma once

#include "messages/promql/evaluation.hpp"

/// Arithmetic on native histograms.
namespace weir::promql {

using metrics::Interval;

void multiply(Histogram& histogram, double factor);
void divide(Histogram& histogram, double divisor);
/// Empty buckets and what they say of resets do not count.
bool are_equal(const Histogram& one, const Histogram& other);

/// Tells the user if the two have custom bounds, and not the same.
void note_bounds(Run& run, const Place& place, const Histogram& one, const Histogram& other,
                 std::string_view operation);
void warn_of_schemas(Run& run, const Place& place, std::string_view metric);

/// The sum or the mean of histograms, as exact as that of floats.
class HistogramSum {
 public:
  void add(const Histogram& histogram);
  [[nodiscard]] bool empty() const { return count_ == 0; }
  [[nodiscard]] uint64_t bytes() const { return bytes_of(total_) + bytes_of(carry_); }
  /// Nothing if they cannot be added. It tells the user what went amiss.
  [[nodiscard]] std::optional<Histogram> result(bool is_mean, Run& run, const Place& place,
                                                std::string_view metric) const;

 private:
  void add_scaled(const Histogram& histogram);

  Histogram total_;
  Histogram carry_;  ///< It has the same buckets.
  uint32_t count_ = 0;
  bool is_shrunk_ = false;
  bool has_mixed_schemas_ = false;
  bool has_mixed_bounds_ = false;
  bool has_reset_ = false;
  bool has_running_ = false;
};

/// The share of a bucket's observations that are below `value`, which is in it. They are taken to
/// be spread evenly, or else evenly on a logarithmic scale.
double share_below(const Interval& bucket, double value, bool is_linear);

/// Keeps the observations on one side of `limit`, and estimates their sum.
void trim(Histogram& histogram, double limit, bool keeps_below);

}  // namespace weir::promql
