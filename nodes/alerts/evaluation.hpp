#pragma once

#include <set>

#include "messages/metrics/series.hpp"
#include "nodes/alerts/group_state.hpp"

namespace weir::alerts {

/// What alerts say of where they come from.
struct Origin {
  metrics::Labels labels;
  std::string url;  ///< Of the console, without a slash at its end.
};

/// What an instant query has found.
struct Reading {
  std::vector<metrics::Series> series;  ///< With one sample each.
  std::string lacks;                    ///< The part of the mesh that it could not see.
  MayBeHidden may_hide;                 ///< For what it cannot tell though nothing is missing.
};

/// Where a group's rules read and write. Both may block.
struct Backend {
  std::function<Result<Reading>(const std::string& query, Timestamp time)> read;
  std::function<Result<>(const std::vector<metrics::Series>&)> record;
};

struct EvaluationContext {
  Timestamp time;
  Origin origin;
  /// Data may still be on its way after a time in which the group was not evaluated.
  bool resolves_nothing = false;
  std::set<std::string> unrecorded;  ///< The metrics whose recording rules have last failed.
};

/// After this long without an evaluation, nothing says that an alert's cause has lasted.
inline constexpr Duration longest_outage = 1h;

/// Evaluates each rule once, in order, and ends what the rules that are gone have left. A rule that
/// fails, or sees a part of the mesh, resolves no alert and records no sample.
GroupState evaluate(const RuleGroup& group, GroupState state, const EvaluationContext& occasion,
                    const Backend& backend);

/// Sorts `series`, and adds a stale marker for each of `before` that it lacks. Returns the labels
/// of the others.
std::vector<metrics::Labels> mark_stale(std::vector<metrics::Series>& series,
                                        const std::vector<metrics::Labels>& before,
                                        metrics::Millis time);

}  // namespace weir::alerts
