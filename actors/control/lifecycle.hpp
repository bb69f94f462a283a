#pragma once

#include "messages/model/control/bus_state.hpp"

namespace weir {

/// The controller's decisions: what each occurrence does to the topology, as the events to publish.
/// No sequence of them makes an illegal transition.
class Lifecycle {
 public:
  Lifecycle(Topology topology, Timestamp now) : topology_(std::move(topology)), now_(now) {}

  void on_status(EventType type, const Profile& profile);
  void on_fault(const Member& silent);

  /// A member that the autoscaler is about to start.
  void expect(Member member);
  void terminate(const std::string& name);
  /// Takes in what an earlier broker knew, where this one knows nothing.
  /// What came from `outdated`, a still earlier copy, and is not in `earlier` is dropped again.
  void inherit(const Topology& earlier, const Topology& outdated);
  /// Drops what had the broker's name or its data directory before it.
  void drop_aliases(const std::string& name, const std::string& id);

  /// Gives up holding events for the copies of APM that have been down for long.
  void lapse_apm_copies();

  Result<> set_maintenance(const std::string& name, bool on);
  Result<> forget(const std::string& name);
  /// Why a node may not join, if it may not.
  [[nodiscard]] Result<> check_admission(const std::string& name, const std::string& id) const;

  BusEvents take() { return std::move(events_); }

 private:
  void move(Member member, MemberState state);
  void put(const Member& member, EventType type);
  /// The copy of APM may lack events from before `since`.
  void date_apm_copy(uint32_t copy, Timestamp since);
  void end_founding_of_apm();
  void announce(const Member& member, EventType service, EventType cluster);
  [[nodiscard]] uint32_t free_number() const;

  Topology topology_;
  Timestamp now_;
  BusEvents events_;
};

}  // namespace weir
