#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "messages/metrics/points.hpp"

namespace weir::metrics {

/// Turns the events of one encoding into points. It has the labels of the series at hand, and holds
/// them to the limits.
class PointReader {
 public:
  explicit PointReader(Points& points) : points_(points) {}
  virtual ~PointReader() = default;

  Result<> take(const Event& event);

 protected:
  virtual void read(const Event& event) = 0;

  void clear_labels() { labels_.clear(); }
  /// Adds or replaces. Both texts must last as long as the event.
  void set_label(std::string_view name, std::string_view value);
  void set_attribute(std::string_view name, const Value& value);
  /// Empty if there is none.
  [[nodiscard]] std::string_view label(std::string_view name) const;
  /// Makes a text last as long as the event.
  std::string_view keep(std::string text) { return kept_.emplace_back(std::move(text)); }

  /// A point of this metric, with the labels that are set.
  void add(std::string_view name, Point point);
  /// The same with a label for a bucket's bound or a quantile, in this point alone.
  void add(std::string_view name, std::string_view own_label, double number, const Point& point);
  /// The event fails, for the first reason that is given.
  void refuse(std::string reason);

  [[nodiscard]] bool is_refused() const { return refusal_.has_value(); }
  [[nodiscard]] Points& points() const { return points_; }

 private:
  Points& points_;
  std::vector<Label> labels_;  ///< In the order of their names.
  std::deque<std::string> kept_;
  std::string encoded_;
  /// For the labels of the event's further points.
  size_t bytes_left_ = 0;
  std::optional<std::string> refusal_;
};

std::unique_ptr<PointReader> plain_reader(Points& points);
std::unique_ptr<PointReader> otlp_reader(Points& points);
std::unique_ptr<PointReader> skywalking_reader(Points& points);
std::unique_ptr<PointReader> remote_write_reader(Points& points);

}  // namespace weir::metrics
