#include "messages/model/audit.hpp"

#include <cmath>

namespace weir {
namespace {

constexpr double buckets_per_doubling = 4;

}  // namespace

void AuditCount::add(uint64_t count, Duration age) {
  const double age_ms = std::max(1.0, to_seconds(age) * 1000);
  const auto bucket = static_cast<size_t>(std::ceil(std::log2(age_ms) * buckets_per_doubling));
  ages.resize(std::max(ages.size(), bucket + 1));
  ages[bucket] += count;
  events += count;
}

AuditCount& AuditCount::operator+=(const AuditCount& other) {
  events += other.events;
  entered += other.entered;
  ages.resize(std::max(ages.size(), other.ages.size()));
  for (size_t i = 0; i < other.ages.size(); ++i) ages[i] += other.ages[i];
  return *this;
}

std::optional<Duration> AuditCount::percentile(double share) const {
  uint64_t seen = 0;
  for (size_t i = 0; i < ages.size(); ++i) {
    seen += ages[i];
    if (seen == 0 || static_cast<double>(seen) < share * static_cast<double>(events)) continue;
    const double age_ns = 1e6 * std::exp2(static_cast<double>(i) / buckets_per_doubling);
    return Duration(std::llround(std::min(age_ns, static_cast<double>(forever.count()))));
  }
  return std::nullopt;
}

}  // namespace weir
