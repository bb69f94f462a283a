#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "actors/plugins/common/plugin.hpp"
#include "sim/simulator/destination.hpp"

namespace weir::sim {

/// What the simulator's plugins stand for, outside the node.
struct Outside {
  std::map<std::string, Destination> destinations;

  /// How many events the source that is polled has by now, as a growing file would.
  uint64_t pollable = 0;
};

inline constexpr const char* polled_source = "polled";

/// Weir's plugins, and three that touch no socket or file: the gatherers `pushed` and `polled`,
/// and the forwarder `destination`. The actors around them are the real ones.
PluginTable simulated_plugins(Outside& outside);

}  // namespace weir::sim
