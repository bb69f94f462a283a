#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "messages/model/stream.hpp"

namespace weir {

/// How many events of one creation minute have passed a point, and how old they were then.
struct AuditCount {
  uint64_t events = 0;
  uint64_t entered = 0;  ///< Those of them for which this was the first node.
  /// Events by age. The buckets are a quarter of a doubling wide, from 1 ms on.
  std::vector<uint64_t> ages;
  Timestamp counted_at;
  std::optional<uint64_t> first_offset;  ///< Of the first of them in its log, if that is known.

  void add(uint64_t count, Duration age);
  AuditCount& operator+=(const AuditCount& other);
  /// The upper bound of the age that this share of the events did not pass.
  [[nodiscard]] std::optional<Duration> percentile(double share) const;
};

/// By minute since 1970.
using AuditMinutes = std::map<int64_t, AuditCount>;

/// In place of a group: the events that another node has sent to a log which had them already.
inline constexpr const char* audited_repeats = "_repeats";

/// What one node knows of a stream's way through it.
struct AuditPoint {
  Tier tier = Tier::local;
  std::string group;  ///< Empty for the events that the tier has stored.
  int64_t minute = 0;
  AuditCount count;
  Id log;
};

inline auto fields(AuditCount& it) {
  return std::tie(it.events, it.entered, it.ages, it.counted_at, it.first_offset);
}
inline auto fields(AuditPoint& it) {
  return std::tie(it.tier, it.group, it.minute, it.count, it.log);
}

}  // namespace weir
