#pragma once

#include <optional>

#include "messages/model/control/bus_event.hpp"

namespace weir {

/// Whether its silence would be a fault. Only then does it keep its name from others.
bool should_be_up(const Member* member);

/// Decides what a node or an instance publishes on instance-status. It reports for as long as the
/// topology disagrees with how things are, so a lost event or a new broker needs no special care.
class StatusReporter {
 public:
  enum class Phase : uint8_t { starting, active, draining, done };

  /// Nothing if the topology is right, or if the same was reported a moment ago.
  std::optional<BusEvent> report(const Profile& own, Phase phase, const Topology& topology,
                                 Instant now);

 private:
  std::optional<EventType> last_type_;
  Profile last_profile_;
  Instant last_at_;
};

}  // namespace weir
