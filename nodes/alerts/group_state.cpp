#include "nodes/alerts/group_state.hpp"

namespace weir::alerts {

bool GroupState::matters() const {
  const auto has_alerts = [](const auto& rule) { return !rule.second.alerts.all().empty(); };
  return !unsent.empty() || std::ranges::any_of(rules, has_alerts);
}

GroupState inherit(std::vector<Copy> copies, const std::string& node) {
  std::ranges::stable_sort(copies, std::greater(),
                           [](const Copy& copy) { return copy.state.changed_at; });
  GroupState state = std::move(copies.front().state);
  for (const Copy& copy : std::span(copies).subspan(1)) {
    state.term = std::max(state.term, copy.state.term);
    if (!copy.is_unmerged) continue;
    for (const auto& [id, rule] : copy.state.rules) state.rules[id].alerts.merge(rule.alerts);
    for (const UnsentEvents& parcel : copy.state.unsent) {
      if (std::ranges::count(state.unsent, parcel.payload, &UnsentEvents::payload) == 0)
        state.unsent.push_back(parcel);
    }
  }
  ++state.term;
  state.evaluator = node;
  return state;
}

}  // namespace weir::alerts
