#include "actors/control/trend.hpp"

#include <span>

#include "messages/base/lookup.hpp"

namespace weir {
namespace {

struct Point {
  double seconds = 0;
  double value = 0;
};

struct Line {
  Point middle;
  double slope = 0;
};

Line fit(std::span<const Point> points) {
  Line line;
  const auto count = static_cast<double>(points.size());
  for (const Point& point : points) {
    line.middle.seconds += point.seconds / count;
    line.middle.value += point.value / count;
  }
  double covariance = 0;
  double variance = 0;
  for (const Point& point : points) {
    const double distance = point.seconds - line.middle.seconds;
    covariance += distance * (point.value - line.middle.value);
    variance += distance * distance;
  }
  // Samples that arrive in a bunch say nothing of a slope.
  line.slope = variance < 0.1 ? 0 : covariance / variance;
  return line;
}

Trend trend_of(std::span<const Point> points) {
  const Line whole = fit(points);
  if (points.size() < 4) return {whole.middle.value, whole.slope, 0};
  const Line early = fit(points.first(points.size() / 2));
  const Line late = fit(points.subspan(points.size() / 2));
  return {whole.middle.value, whole.slope,
          (late.slope - early.slope) / std::max(late.middle.seconds - early.middle.seconds, 1.0)};
}

}  // namespace

void VitalsWindow::add(Instant time, Vitals vitals, Duration window) {
  const auto most_samples = static_cast<size_t>(2 * (window / 1s));
  samples_.emplace_back(time, vitals);
  while (time - samples_.front().first > window || samples_.size() > most_samples)
    samples_.pop_front();
}

HealthStats VitalsWindow::stats(std::string cluster, std::string member) const {
  const auto trend = [&](double Vitals::*measure) {
    return trend_of(map_each(samples_, [&](const auto& sample) {
      return Point{to_seconds(sample.first - samples_.front().first), sample.second.*measure};
    }));
  };
  return {.cluster = std::move(cluster),
          .member = std::move(member),
          .samples = static_cast<uint32_t>(samples_.size()),
          .load = trend(&Vitals::load),
          .memory = trend(&Vitals::memory),
          .in_flight = trend(&Vitals::in_flight)};
}

double predict(const Trend& trend, Duration ahead) {
  const double seconds = to_seconds(ahead);
  return std::max(0.0, trend.average + trend.gradient * seconds +
                           trend.second_derivative * seconds * seconds / 2);
}

}  // namespace weir
