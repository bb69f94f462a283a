#include "messages/model/control/apm_copies.hpp"

#include <algorithm>
#include <utility>

#include "messages/base/lookup.hpp"

namespace weir::apm_copies {
namespace {

constexpr Duration longest_absence = 10min;
/// Copies that are founded within this both read their streams from the same start.
constexpr Duration founding_time = 1min;

bool has_lapsed(const Member* node) { return node->apm_since == lapsed; }

}  // namespace

std::string cursor_suffix(uint32_t copy) { return copy > 1 ? '+' + std::to_string(copy) : ""; }

std::vector<const Member*> analyzers_of(const Topology& topology, uint32_t copy) {
  std::vector<const Member*> nodes = topology.nodes();
  std::erase_if(
      nodes, [&](const Member* node) { return copy_of(node) != copy || node->apm_copies < copy; });
  return nodes;
}

void assign(const Topology& topology, Member& analyzer, Timestamp now) {
  size_t fewest = SIZE_MAX;
  for (uint32_t copy = 1; copy <= std::min(analyzer.apm_copies, most); ++copy) {
    const std::vector<const Member*> team = analyzers_of(topology, copy);
    const size_t staying = std::ranges::count(team, false, &Member::draining);
    if (staying >= fewest) continue;
    fewest = staying;
    analyzer.apm_copy = copy;
  }
  analyzer.apm_since = now;
  for (const Member* other : topology.nodes()) {
    if (other->apm_copy == analyzer.apm_copy) {
      analyzer.apm_since = has_lapsed(other) ? now : other->apm_since;
      analyzer.apm_has_gap = other->apm_has_gap;
      return;
    }
    if (other->apm_copy > 0 && (other->apm_has_gap || other->apm_since < now - founding_time))
      analyzer.apm_has_gap = true;
  }
}

bool end_founding(Member& analyzer) {
  const Timestamp long_ago;
  return analyzer.apm_copy > 0 && !analyzer.apm_has_gap &&
         std::exchange(analyzer.apm_since, long_ago) != long_ago;
}

bool is_overdue(const Topology& topology, uint32_t copy, Timestamp now) {
  const auto has_long_been = [&](bool up) {
    return [=](const Member* node) {
      return node->apm_copies > 0 && node->is_up() == up && node->since <= now - longest_absence;
    };
  };
  const std::vector<const Member*> team = analyzers_of(topology, copy);
  return !team.empty() && std::ranges::all_of(team, has_long_been(false)) &&
         std::ranges::any_of(topology.nodes(), has_long_been(true));
}

std::vector<uint32_t> abandoned(const Topology& topology) {
  uint32_t highest = 0;
  for (const Member* node : topology.nodes())
    highest = std::max({highest, node->apm_copies, node->apm_copy});
  std::vector<uint32_t> copies;
  for (uint32_t copy = 1; copy <= std::min(highest, most); ++copy) {
    if (std::ranges::all_of(analyzers_of(topology, copy), has_lapsed)) copies.push_back(copy);
  }
  return copies;
}

std::set<uint32_t> others_awaited(const Topology& topology, const std::string& self,
                                  const std::string& pipe) {
  const auto is_awaited = [&](const Member* node) {
    return contains(node->pipes, pipe) && !has_lapsed(node);
  };
  std::set<uint32_t> copies;
  for (uint32_t copy = 1; copy <= most; ++copy) {
    if (std::ranges::any_of(analyzers_of(topology, copy), is_awaited)) copies.insert(copy);
  }
  copies.erase(copy_of(topology.find(self)));
  return copies;
}

std::vector<Choice> choices(const Topology& topology, Timestamp since) {
  struct Standing {
    uint32_t copy = 1;
    size_t absent = 0;
    Timestamp whole_since;
    Timestamp last_change;
  };
  std::vector<Standing> all;
  for (uint32_t copy = 1; copy <= most; ++copy) {
    const std::vector<const Member*> team = analyzers_of(topology, copy);
    if (!team.empty()) all.push_back({copy});
    for (const Member* node : team) {
      Standing& it = all.back();
      it.absent += node->is_up() && !node->draining ? 0 : 1;
      // With one copy there is no choice, and whoever lost an analyzer has given its history up.
      if (node->apm_has_gap && node->apm_copies > 1)
        it.whole_since = std::max(it.whole_since, node->apm_since);
      it.last_change = std::max(it.last_change, node->since);
    }
  }
  if (all.empty()) return {Choice()};
  since = std::max(since, Timestamp());
  // A copy that has just come back may still be catching up.
  std::ranges::stable_sort(all, {}, [&](const Standing& it) {
    return std::tuple(it.absent, std::max(it.whole_since, since), it.last_change);
  });
  std::vector<Choice> ranked;
  ranked.reserve(all.size());
  for (const Standing& it : all)
    ranked.push_back(
        {it.copy, it.whole_since > since ? std::optional(it.whole_since) : std::nullopt});
  return ranked;
}

}  // namespace weir::apm_copies
