#include "actors/control/homes.hpp"

#include <algorithm>

#include "messages/base/lookup.hpp"

namespace weir {
namespace {

/// The active node at a site that has the fewest streams so far, among those with the role or,
/// failing that, the other one of the two.
const Member* choose(const Topology& topology, const Homes& homes, const Home& home,
                     const std::string& site, bool merges) {
  const auto rank = [&](const Member& node) {
    const auto serves = [&](const auto& other) { return other.second.is_at(node.name); };
    return std::pair(!node.has_role(merges ? "merger" : "mirror"),
                     std::ranges::count_if(homes, serves));
  };
  const Member* best = nullptr;
  for (const Member* node : topology.nodes()) {
    const bool fit = node->has_role("merger")
                         ? merges || home.epoch > 0 || node->has_role("mirror") ||
                               topology.site_of(home.primary) == site
                         : !merges && node->has_role("mirror");
    if (!fit || node->site != site || node->state != MemberState::active) continue;
    if (home.is_at(node->name)) continue;
    if (best == nullptr || rank(*node) < rank(*best)) best = node;
  }
  return best;
}

void choose_mirrors(const Topology& topology, const Homes& homes, const MergePlan& plan, Home& home,
                    Timestamp now) {
  const Member* primary = topology.find(home.primary);
  if (primary == nullptr) return;
  std::multiset<std::string> sites = mirror_sites(plan, primary->site);
  const auto is_unfit_heir = [&](const std::string& name) {
    const Member* mirror = topology.find(name);
    return mirror != nullptr && mirror->site == primary->site && !mirror->draining &&
           mirror->state != MemberState::active;
  };
  const size_t unfit_heirs = std::ranges::count_if(home.mirrors, is_unfit_heir);
  while (primary->draining && sites.count(primary->site) <= unfit_heirs)
    sites.insert(primary->site);
  bool has_spare = plan.copies > 1 && choose(topology, homes, home, plan.at, false) != nullptr;
  std::vector<std::string> kept;
  for (const std::string& name : home.mirrors) {
    const Member* mirror = topology.find(name);
    const bool is_gone =
        mirror == nullptr ||
        (mirror->site == plan.at && mirror->state == MemberState::suspended &&
         now - mirror->since >= plan.replace_after && std::exchange(has_spare, false));
    // One that is being drained keeps its copy while the next is made.
    if (!is_gone && (mirror->draining || sites.extract(mirror->site))) kept.push_back(name);
  }
  home.mirrors = std::move(kept);
  std::erase_if(home.in_sync, [&](const Copy& copy) { return !home.is_at(copy.node); });
  for (const std::string& site : sites) {
    if (const Member* mirror = choose(topology, homes, home, site, false))
      home.mirrors.push_back(mirror->name);
  }
}

/// Pipes may have read the collectors' logs until now, so those events get a second offset.
void note_late_merge(const Topology& topology, Home& home, Timestamp now) {
  const auto has_stream = [&](const Member* node) {
    // The stream's first events may have come since the broker last heard from the collectors.
    return contains(node->apm_unmerged, home.stream) ||
           std::ranges::any_of(node->streams, [&](const std::string& name) {
             return name == home.stream || name.ends_with('/' + home.stream);
           });
  };
  if (std::ranges::none_of(topology.nodes(), has_stream)) return;
  home.history.push_back({now, "the collectors", home.primary, "the stream was not merged before"});
}

}  // namespace

std::multiset<std::string> mirror_sites(const MergePlan& plan, const std::string& primary_site) {
  std::multiset<std::string> sites(plan.mirrors.begin(), plan.mirrors.end());
  if (sites.extract(primary_site)) sites.insert(plan.at);
  for (uint64_t copy = 1; copy < plan.copies; ++copy) sites.insert(plan.at);
  return sites;
}

Homes decide_homes(const Topology& topology, Homes known, const TransportPlan& plan,
                   Timestamp now) {
  for (const auto& [stream, merge] : plan.merges) {
    const Member* primary =
        known.contains(stream) ? nullptr : choose(topology, known, {}, merge.at, true);
    if (primary == nullptr) continue;
    known[stream] = {
        .stream = stream, .primary = primary->name, .primary_id = primary->id, .since = now};
    note_late_merge(topology, known[stream], now);
  }
  for (auto& [stream, home] : known) {
    Home next = home;
    const auto merge = plan.merges.find(stream);
    if (plan.given) next.retired = merge == plan.merges.end();
    if (home.retired && !next.retired) note_late_merge(topology, next, now);
    if (plan.given) next.guarded = plan.failover.has_value();
    if (!next.guarded) next.in_sync.clear();
    if (merge != plan.merges.end()) {
      const bool orphaned = home.mirrors.empty() && topology.find(home.primary) == nullptr &&
                            topology.forgotten.contains(home.primary_id);
      if (const Member* successor =
              orphaned ? choose(topology, known, {}, merge->second.at, true) : nullptr)
        next = next.moved_to(*successor, now, "it was forgotten");
      next.sources = merge->second.from;
      choose_mirrors(topology, known, merge->second, next, now);
    }
    if (next != home) ++next.revision;
    home = next;
  }
  return known;
}

BusEvents announce_homes(const Topology& topology, const Homes& homes) {
  BusEvents events;
  for (const auto& [stream, home] : homes) {
    const auto listed = topology.homes.find(stream);
    if (listed == topology.homes.end() || listed->second != home)
      events.push_back({EventType::stream_assigned, home});
  }
  return events;
}

}  // namespace weir
