#include "actors/cluster/status_reporter.hpp"

namespace weir {
namespace {

using Phase = StatusReporter::Phase;

constexpr Duration repeat_interval = 900ms;

std::optional<EventType> due(const Profile& own, Phase phase, const Member* listed) {
  if (listed == nullptr && phase == Phase::done) return std::nullopt;
  if (listed == nullptr || listed->incarnation != own.incarnation || !listed->is_up()) {
    return EventType::instance_started;
  }
  const bool described = static_cast<const Profile&>(*listed) == own;
  const bool in_maintenance = listed->state == MemberState::maintenance && !listed->draining;
  const auto unless = [&](bool shown, EventType type) {
    return shown && described ? std::nullopt : std::optional(type);
  };
  switch (phase) {
    case Phase::starting:
      return unless(in_maintenance || listed->state == MemberState::starting,
                    EventType::instance_started);
    case Phase::active:
      return unless(in_maintenance || listed->state == MemberState::active,
                    EventType::instance_activated);
    case Phase::draining: return unless(listed->draining, EventType::instance_maintenance_mode);
    case Phase::done: break;
  }
  return listed->draining ? EventType::instance_ready_to_shutdown
                          : EventType::instance_maintenance_mode;
}

}  // namespace

bool should_be_up(const Member* member) {
  return member != nullptr && member->is_up() &&
         (member->state != MemberState::maintenance || member->draining);
}

std::optional<BusEvent> StatusReporter::report(const Profile& own, Phase phase,
                                               const Topology& topology, Instant now) {
  const auto type = due(own, phase, topology.find(own.name));
  if (!type || (type == last_type_ && own == last_profile_ && now < last_at_ + repeat_interval)) {
    return std::nullopt;
  }
  last_type_ = type;
  last_profile_ = own;
  last_at_ = now;
  return BusEvent{*type, Member{own}};
}

}  // namespace weir
