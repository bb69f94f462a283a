#pragma once

#include <cstdint>
#include <string>

#include "sim/simulator/world.hpp"

namespace weir::sim {

struct Verdict {
  std::string violation;  ///< Empty if every promise was kept.
  uint64_t trace_hash = 0;
  uint64_t events = 0;
  uint64_t faults = 0;
  std::string findings;  ///< What it has measured, if anything.
};

/// Runs a mesh over three sites under the layout, load and faults that the seed picks, and checks
/// the promises as it goes. Then it ends the faults, and checks that everything arrives.
Verdict simulate_mesh(uint64_t seed, const World::TraceSink& trace = {});

/// The same for one node, with four pipes and every kind of gatherer and sender.
Verdict simulate_node(uint64_t seed, const World::TraceSink& trace = {});

/// The same for the control plane: nodes join in any order, get good and bad configs, and the
/// broker loses its disk.
Verdict simulate_bus(uint64_t seed, const World::TraceSink& trace = {});

/// Starts a mesh of many nodes, kills a tenth and brings them back, and measures control traffic.
Verdict simulate_scale(size_t nodes, uint64_t seed, const World::TraceSink& trace = {});

}  // namespace weir::sim
