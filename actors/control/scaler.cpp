#include "actors/control/scaler.hpp"

#include <fmt/core.h>

#include <cmath>

#include "actors/control/trend.hpp"

namespace weir {
namespace {

using Step = Scaler::Decision::Step;
using Members = std::vector<const Member*>;

constexpr Duration horizon = 1min;
constexpr Duration stats_expiry = 15s;

size_t count(const Members& members, const std::function<bool(const Member&)>& test) {
  return std::ranges::count_if(members, [&](const Member* member) { return test(*member); });
}

bool is_starting(const Member& member) {
  return member.state == MemberState::created || member.state == MemberState::starting;
}

}  // namespace

void Scaler::on_stats(const HealthStats& stats, Timestamp now) {
  if (stats.cluster != policy_.cluster) return;
  if (!stats.member.empty()) {
    loads_[stats.member] = stats.load.average;
    return;
  }
  stats_ = stats;
  stats_at_ = now;
  latest_loads_ = std::exchange(loads_, {});
}

void Scaler::observe(const Topology& topology) {
  std::set<std::string> replaced;
  for (const auto& [name, member] : topology.members) {
    if (member.state == MemberState::suspended && replaced_.contains(member.incarnation))
      replaced.insert(member.incarnation);
    const Member* faulty =
        member.state == MemberState::active ? topology.find(member.replaces) : nullptr;
    if (faulty != nullptr && faulty->state == MemberState::suspended)
      replaced.insert(faulty->incarnation);
  }
  replaced_ = std::move(replaced);
}

Scaler::Demand Scaler::demand(size_t active) const {
  Demand most;
  const auto weigh = [&](const char* name, const Trend& trend, uint64_t target, bool is_mean) {
    if (target == 0) return;
    const auto members_for = [&](double value) {
      const double total = is_mean ? value * static_cast<double>(active) : value;
      return static_cast<size_t>(std::min(std::ceil(total / static_cast<double>(target)), 1e6));
    };
    // A curve fitted to a short window soon runs wild, so it may at most double or halve the
    // figure.
    const double predicted =
        std::clamp(predict(trend, horizon), trend.average / 2, trend.average * 2);
    most.present = std::max(most.present, members_for(trend.average));
    if (!most.reason.empty() && members_for(predicted) <= most.predicted) return;
    most.predicted = members_for(predicted);
    most.reason = fmt::format(
        "{} is {:.1f}, and {:.1f} in a minute; the target is {} a member, which takes {}", name,
        trend.average, predicted, target, most.predicted);
  };
  weigh("load", stats_.load, policy_.load, true);
  weigh("memory", stats_.memory, policy_.memory, true);
  weigh("in_flight", stats_.in_flight, policy_.in_flight, false);
  return most;
}

std::optional<Scaler::Decision> Scaler::repair(const Members& members, size_t size,
                                               Timestamp now) const {
  for (const Member* member : members) {
    if (member->state == MemberState::created && now - member->since > policy_.start_timeout) {
      return Decision{Step::discard,
                      "it has not joined in " + format_duration(policy_.start_timeout),
                      member->name};
    }
    if (member->state == MemberState::starting && now - member->since > policy_.start_timeout &&
        member->name.starts_with(policy_.cluster + '-')) {
      return Decision{Step::drain,
                      "it has not become active in " + format_duration(policy_.start_timeout),
                      member->name};
    }
    if (member->state != MemberState::suspended) continue;
    if (member->draining && !member->is_node())
      return Decision{Step::discard, "it failed while it was draining", member->name};
    if (member->draining) continue;
    const auto successor = std::ranges::find(members, member->name, &Member::replaces);
    if (successor == members.end() && size < policy_.max &&
        !replaced_.contains(member->incarnation)) {
      return Decision{Step::start, member->name + " is faulty", member->name};
    }
    // A node may have the only copy of events, so it stays until it returns or is forgotten.
    if (successor != members.end() && (*successor)->state == MemberState::active &&
        !member->is_node()) {
      return Decision{Step::discard, "it is faulty, and " + (*successor)->name + " has replaced it",
                      member->name};
    }
  }
  if (size < policy_.min)
    return Decision{Step::start,
                    fmt::format("it has {} members, and min is {}", size, policy_.min)};
  return std::nullopt;
}

Scaler::Decision Scaler::shrink(const Members& members, const std::string& reason) const {
  // Those that it started itself go first, the least loaded of them.
  const auto rank = [&](const Member* member) {
    const auto load = latest_loads_.find(member->name);
    return std::pair(!member->name.starts_with(policy_.cluster + '-'),
                     load == latest_loads_.end() ? 0 : load->second);
  };
  if (count(members, [](const Member& member) { return member.draining && member.is_up(); }) > 0)
    return {Step::keep, "a member is draining"};
  const Member* chosen = nullptr;
  for (const Member* member : members) {
    if (member->state != MemberState::active || member->has_role("broker") ||
        member->name == broker_)
      continue;
    if (chosen == nullptr || rank(member) < rank(chosen)) chosen = member;
  }
  if (chosen == nullptr) return {Step::keep, "no member can be drained"};
  return {Step::drain, reason, chosen->name};
}

Scaler::Decision Scaler::decide(const Topology& topology, Timestamp now) const {
  Members members;
  Timestamp changed_at = acted_at_;
  for (const auto& [name, member] : topology.members) {
    if (member.cluster != policy_.cluster || member.service != policy_.service) continue;
    members.push_back(&member);
    changed_at = std::max(changed_at, member.since);
  }
  const auto is_overdue = [&](const Member& member) {
    return is_starting(member) && now - member.since > policy_.start_timeout;
  };
  const size_t size = count(members, [&](const Member& member) {
    return member.state != MemberState::suspended && !member.draining && !is_overdue(member);
  });
  if (auto step = repair(members, size, now)) return *step;
  if (count(members, is_starting) > count(members, is_overdue))
    return {Step::keep, "a member is starting"};
  if (size > policy_.max)
    return shrink(members, fmt::format("it has {} members, and max is {}", size, policy_.max));
  if (now - stats_at_ > stats_expiry || stats_.samples < window_ / 2s)
    return {Step::keep, "there are too few samples yet"};
  const Demand needed = demand(
      count(members, [](const Member& member) { return member.state == MemberState::active; }));
  const bool grows = needed.predicted > size;
  const bool shrinks = std::max(needed.predicted, needed.present) < size;
  if (grows && size == policy_.max) return {Step::keep, needed.reason + "; it is at its max"};
  if (shrinks && size <= policy_.min) return {Step::keep, needed.reason + "; it is at its min"};
  if (!grows && !shrinks) return {Step::keep, needed.reason};
  if (now - changed_at < policy_.cool_down)
    return {Step::keep, needed.reason + "; it is cooling down"};
  return grows ? Decision{Step::start, needed.reason} : shrink(members, needed.reason);
}

}  // namespace weir
