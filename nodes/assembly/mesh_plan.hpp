#pragma once

#include "actors/runtime/supervisor.hpp"
#include "config/config.hpp"
#include "nodes/assembly/node_state.hpp"

namespace weir {

/// The subtrees `/cluster` and, on a broker, `/broker`. None for an engine without a network.
std::vector<ActorSpec> plan_mesh(const Config& config, const NodeState& node, Directory& directory);

/// Passes other nodes' calls to those actors. Once for each node.
void route_calls(const NodeState& node, Runtime& runtime);

}  // namespace weir
