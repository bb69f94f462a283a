#include "actors/control/lifecycle.hpp"

#include <array>

#include "actors/cluster/status_reporter.hpp"
#include "messages/base/text.hpp"
#include "messages/model/control/apm_copies.hpp"

namespace weir {
namespace {

EventType event_for(MemberState state) {
  using enum EventType;
  constexpr std::array by_state{member_created,          member_started,           member_activated,
                                member_maintenance_mode, member_ready_to_shutdown, member_suspended,
                                member_terminated};
  return by_state.at(static_cast<size_t>(state));
}

}  // namespace

/// Publishes the two events if `member`, which is not in the topology, has its service or its
/// cluster to itself.
void Lifecycle::announce(const Member& member, EventType service, EventType cluster) {
  const auto alone = [&](std::string Profile::*group) {
    return std::ranges::none_of(
        topology_.members, [&](const auto& other) { return other.second.*group == member.*group; });
  };
  const bool created = cluster == EventType::cluster_created;
  if (!created && alone(&Profile::cluster)) events_.push_back({cluster, Named{member.cluster}});
  if (alone(&Profile::service)) events_.push_back({service, Named{member.service}});
  if (created && alone(&Profile::cluster)) events_.push_back({cluster, Named{member.cluster}});
}

void Lifecycle::put(const Member& member, EventType type) {
  const auto before = topology_.members.extract(member.name);
  const bool stays = type != EventType::member_terminated;
  const bool regrouped = !before || before.mapped().cluster != member.cluster ||
                         before.mapped().service != member.service;
  if (stays && regrouped) announce(member, EventType::service_created, EventType::cluster_created);
  events_.push_back({type, member});
  if (stays) topology_.members[member.name] = member;
  if (before && (regrouped || !stays))
    announce(before.mapped(), EventType::service_removed, EventType::cluster_removed);
}

void Lifecycle::move(Member member, MemberState state) {
  const Member* listed = topology_.find(member.name);
  require(listed == nullptr || is_legal(listed->state, state), "a member's transition is legal");
  const bool changes = listed == nullptr || listed->state != state ||
                       listed->incarnation != member.incarnation ||
                       (member.draining && !listed->draining);
  if (!changes && *listed == member) return;
  if (changes) member.since = now_;
  member.state = state;
  put(member, changes ? event_for(state) : EventType::member_updated);
}

uint32_t Lifecycle::free_number() const {
  std::set<uint32_t> taken;
  for (const auto& [name, member] : topology_.members) taken.insert(member.number);
  uint32_t number = 0;
  while (taken.contains(number)) ++number;
  return number;
}

void Lifecycle::on_status(EventType type, const Profile& profile) {
  if (topology_.forgotten.contains(profile.id)) return;
  const Member* listed = topology_.find(profile.name);
  // Of two that claim one name, the one that has it keeps it for as long as it should be up.
  if (should_be_up(listed) && listed->id != profile.id) return;
  if (listed == nullptr && !profile.is_node() && topology_.members.size() >= Topology::most_members)
    return;
  Member member = listed != nullptr ? *listed : Member{.number = free_number()};
  const bool same_incarnation =
      listed != nullptr && listed->incarnation == profile.incarnation && listed->is_up();
  const bool in_maintenance =
      same_incarnation && member.state == MemberState::maintenance && !member.draining;
  if (type != EventType::instance_started && !same_incarnation) return;
  const bool rejoins_copy =
      member.apm_copies < member.apm_copy && profile.apm_copies >= member.apm_copy;
  if (member.apm_copy > 0 &&
      (member.id != profile.id || rejoins_copy || member.apm_since == apm_copies::lapsed)) {
    date_apm_copy(member.apm_copy, now_);
    member = topology_.members.at(profile.name);
  }
  // An analyzer that has just been upgraded has its part of what was the only copy.
  if (member.apm_copy == 0 && profile.apm_copies > 0 && member.id == profile.id &&
      (member.pipes == profile.pipes || member.version != profile.version))
    member.apm_copy = 1;
  static_cast<Profile&>(member) = profile;
  if (member.apm_copy == 0 && member.apm_copies > 0) apm_copies::assign(topology_, member, now_);
  member.draining =
      type == EventType::instance_maintenance_mode || type == EventType::instance_ready_to_shutdown;
  if (member.draining || in_maintenance) {
    move(member, MemberState::maintenance);
  } else {
    move(member, type == EventType::instance_started ? MemberState::starting : MemberState::active);
  }
  if (type != EventType::instance_ready_to_shutdown) return;
  move(member, MemberState::ready_to_shut_down);
  terminate(member.name);
}

void Lifecycle::on_fault(const Member& silent) {
  const Member* listed = topology_.find(silent.name);
  if (should_be_up(listed) && listed->incarnation == silent.incarnation)
    move(*listed, MemberState::suspended);
}

void Lifecycle::expect(Member member) {
  member.number = free_number();
  if (topology_.find(member.name) == nullptr) move(std::move(member), MemberState::created);
}

void Lifecycle::terminate(const std::string& name) {
  const Member* listed = topology_.find(name);
  if (listed == nullptr) return;
  const Member last = *listed;
  move(last, MemberState::terminated);
  if (last.apm_copy > 0 && last.state != MemberState::ready_to_shut_down)
    date_apm_copy(last.apm_copy, now_);
  if (last.apm_copy > 0 && apm_copies::analyzers_of(topology_, last.apm_copy).empty())
    end_founding_of_apm();
}

void Lifecycle::end_founding_of_apm() {
  for (auto [name, member] : Topology(topology_).members) {
    if (apm_copies::end_founding(member)) put(member, EventType::member_updated);
  }
}

void Lifecycle::date_apm_copy(uint32_t copy, Timestamp since) {
  for (auto [name, member] : Topology(topology_).members) {
    if (member.apm_copy != copy || (member.apm_has_gap && member.apm_since == since)) continue;
    member.apm_since = since;
    member.apm_has_gap = true;
    put(member, EventType::member_updated);
  }
}

void Lifecycle::lapse_apm_copies() {
  for (uint32_t copy = 1; copy <= apm_copies::most; ++copy) {
    if (apm_copies::is_overdue(topology_, copy, now_)) date_apm_copy(copy, apm_copies::lapsed);
  }
}

void Lifecycle::inherit(const Topology& earlier, const Topology& outdated) {
  for (const auto& [name, member] : outdated.members) {
    const Member* listed = topology_.find(name);
    if (earlier.find(name) == nullptr && listed != nullptr &&
        listed->incarnation == member.incarnation)
      terminate(name);
  }
  for (const std::string& id : earlier.forgotten) {
    if (topology_.forgotten.insert(id).second)
      events_.push_back({EventType::member_forgotten, Member{{.id = id}}});
  }
  for (auto [name, member] : earlier.members) {
    if (topology_.find(name) != nullptr || topology_.forgotten.contains(member.id)) continue;
    // It was listed here, and has left.
    if (const Member* had = outdated.find(name); had != nullptr && had->id == member.id) continue;
    const auto has_its_number = [number = member.number](const auto& other) {
      return other.second.number == number;
    };
    if (std::ranges::any_of(topology_.members, has_its_number)) member.number = free_number();
    put(member, event_for(member.state));
  }
}

void Lifecycle::drop_aliases(const std::string& name, const std::string& id) {
  for (const auto& [other, member] : Topology(topology_).members) {
    if ((other == name) != (member.id == id)) terminate(other);
  }
}

Result<> Lifecycle::set_maintenance(const std::string& name, bool on) {
  const Member* listed = topology_.find(name);
  if (listed == nullptr) return fail(topology_.no_such_member(name));
  if (listed->draining && listed->is_up()) {
    return fail(Code::invalid, "{0} is draining; 'drain {0} --cancel' stops that", name);
  }
  if (!on && listed->state != MemberState::maintenance) {
    return fail(Code::invalid, "{} is {}, not in maintenance", name, name_of(listed->state));
  }
  if (listed->state == MemberState::created)
    return fail(Code::invalid, name + " has not started yet");
  Member member = *listed;
  member.draining = false;
  // It shows for itself whether it is active: one that is down is soon found faulty.
  move(std::move(member), on ? MemberState::maintenance : MemberState::starting);
  return {};
}

Result<> Lifecycle::forget(const std::string& name) {
  const Member* listed = topology_.find(name);
  if (listed == nullptr) return fail(topology_.no_such_member(name));
  if (should_be_up(listed)) {
    return fail(Code::invalid,
                "{0} is {1}; 'drain {0}' removes it and keeps its data. "
                "If it has stopped, it is suspended in a few seconds",
                name, name_of(listed->state));
  }
  const Member last{{.name = name, .id = listed->id}};
  const bool is_node = listed->is_node();
  terminate(name);
  if (is_node && !last.id.empty()) events_.push_back({EventType::member_forgotten, last});
  return {};
}

Result<> Lifecycle::check_admission(const std::string& name, const std::string& id) const {
  if (topology_.forgotten.contains(id)) {
    return fail(
        Code::denied,
        "it was removed with 'nodes forget'; it can join again only with a new data directory");
  }
  const Member* listed = topology_.find(name);
  if (!should_be_up(listed) || listed->id == id) return {};
  return fail(Code::denied,
              "another member at {} is named {}; unless that one has just stopped, give each its "
              "own --name",
              listed->address("rpc").text(), quote(name));
}

}  // namespace weir
