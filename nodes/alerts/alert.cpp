#include "nodes/alerts/alert.hpp"

namespace weir::alerts {
namespace {

/// Else two short spikes, far apart, would pass for a cause that has lasted.
constexpr Duration longest_hidden_pending = 5min;

template <class List>
auto* find_alert(List& sorted, const metrics::Labels& labels) {
  const auto found = std::ranges::lower_bound(sorted, labels, {}, &Alert::labels);
  return found != sorted.end() && found->labels == labels ? &*found : nullptr;
}

/// Returns whether it is still worth keeping.
bool go_on_unfound(Alert& alert, const Rule& rule, const MayBeHidden& may_hide, Timestamp now) {
  if (alert.resolved_at) return now - *alert.resolved_at <= Alerts::resolved_are_kept;
  const bool is_hidden = may_hide && may_hide(alert.labels);
  if (is_hidden && alert.fired_at) return true;
  if (!alert.missing_since) alert.missing_since = now;
  if (!alert.fired_at) return is_hidden && now - *alert.missing_since < longest_hidden_pending;
  if (now - *alert.missing_since >= rule.keep_firing_for) alert.resolved_at = now;
  return true;
}

}  // namespace

void Alerts::step(const Rule& rule, std::vector<Alert> found, const MayBeHidden& may_hide,
                  Timestamp now) {
  std::ranges::sort(found, {}, &Alert::labels);
  for (Alert& alert : found) {
    const Alert* before = find_alert(all_, alert.labels);
    const bool goes_on = before != nullptr && before->is_active();
    alert.active_at = goes_on ? before->active_at : now;
    alert.fired_at = goes_on ? before->fired_at : std::nullopt;
    if (!alert.fired_at && now - alert.active_at >= rule.pending_for) alert.fired_at = now;
  }
  std::vector<Alert> unfound;
  for (Alert& alert : all_) {
    if (find_alert(found, alert.labels) == nullptr && go_on_unfound(alert, rule, may_hide, now))
      unfound.push_back(std::move(alert));
  }
  if (unfound.size() > most) {
    std::stable_partition(unfound.begin(), unfound.end(),
                          [](const Alert& one) { return one.state() == "firing"; });
    unfound.resize(most);
  }
  all_ = std::move(found);
  std::ranges::move(unfound, std::back_inserter(all_));
  std::ranges::sort(all_, {}, &Alert::labels);
}

void Alerts::merge(const Alerts& other) {
  std::vector<Alert> added;
  for (const Alert& theirs : other.all_) {
    Alert* own = find_alert(all_, theirs.labels);
    if (own == nullptr) added.push_back(theirs);
    if (own != nullptr && !own->fired_at && theirs.state() == "firing") *own = theirs;
  }
  std::ranges::move(added, std::back_inserter(all_));
  std::ranges::sort(all_, {}, &Alert::labels);
}

void Alerts::forget_pending() {
  std::erase_if(all_, [](const Alert& alert) { return !alert.fired_at; });
}

}  // namespace weir::alerts
