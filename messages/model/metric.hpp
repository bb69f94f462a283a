#pragma once

#include "messages/model/event.hpp"

/// A metric event is one data point. Its labels are attributes, and so are these.
namespace weir::metric {

inline constexpr std::string_view name = "metric.name";
inline constexpr std::string_view value = "metric.value";
/// "gauge", "counter" for a running total, "delta" for an increase, or another of OTLP's types.
inline constexpr std::string_view type = "metric.type";
/// In nanoseconds since 1970: when a running total began.
inline constexpr std::string_view start_time = "metric.start_time";

// A label's value, a number and a point as Prometheus writes them.
std::string label_text(std::string_view label);
std::string number_text(const Value& number);
std::string line(std::string_view metric, const Attributes& labels, const Value& number);

/// Its body is its `line`.
OwnedEvent make(std::string_view metric, std::string_view kind, const Attributes& labels,
                double number, Timestamp time);

}  // namespace weir::metric
