#include "persistence/reports/periods.hpp"

namespace weir::apm {
namespace {

constexpr uint8_t coarsest = period_lengths.size() - 1;

}  // namespace

Calendar::Calendar(const Limits& limits, Minute rolled_until, Timestamp now,
                   const std::vector<Minute>& purged)
    : rolled_until_(rolled_until), newest_(minute_of(now + most_skew)) {
  Minute limit = rolled_until;
  for (size_t grain = 0; grain <= coarsest; ++grain) {
    limit = std::min(limit, minute_of(now - limits.reports.at(grain)));
    limit = oldest_.at(grain) = rounded_down(limit, std::min<size_t>(grain + 1, coarsest));
    if (grain < purged.size()) oldest_.at(grain) = std::max(limit, purged[grain]);
  }
}

uint8_t Calendar::finest_at(Minute minute) const {
  uint8_t grain = 0;
  while (grain < coarsest && minute < oldest_.at(grain)) ++grain;
  return grain;
}

std::vector<Periods> Calendar::cover(const Query& query) const {
  if (query.until <= query.since) return {};
  Minute at = std::max(minute_of(query.since), oldest_.back());
  at = rounded_down(at, finest_at(at));
  const Minute end = std::min(minute_of(query.until - Duration(1)), newest_) + 1;
  std::vector<Periods> runs;
  while (at < end) {
    uint8_t grain = finest_at(at);
    for (; grain < coarsest; ++grain) {
      const Minute longer = period_lengths.at(grain + 1);
      if (at % longer != 0 || at + longer > std::min(end, rolled_until_) ||
          (query.period != 0 && longer > query.period))
        break;
    }
    if (runs.empty() || runs.back().grain != grain) runs.push_back({grain, at});
    runs.back().end = at += period_lengths.at(grain);
  }
  return runs;
}

}  // namespace weir::apm
