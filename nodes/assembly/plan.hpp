#pragma once

#include "actors/plugins/common/plugin.hpp"
#include "actors/store/store_actor.hpp"
#include "nodes/assembly/node_state.hpp"

namespace weir {

struct NodeStores {
  StoreSetup disk;
  StoreSetup memory;
};

/// The "prepare" step: turns a config into the tree of actors that would run it, and binds the
/// ports that are new. It changes nothing that is running. Without `gathering`, pipes only deliver.
Result<ActorSpec> plan_node(const Config& config, const PluginTable& plugins,
                            const NodeStores& stores, const NodeState& node, NodeServices& services,
                            bool gathering);

/// The subtrees `/cluster` and, on a broker, `/broker`. None for an engine without a network.
std::vector<ActorSpec> plan_mesh(const Config& config, const NodeState& node, Directory& directory);

/// Passes other nodes' calls to those actors. Once for each node.
void route_calls(const NodeState& node, Runtime& runtime);

/// An actor that is named after its kind.
inline ActorSpec part(const std::string& kind, ActorFactory factory, std::string fingerprint = {}) {
  return {.name = kind,
          .kind = kind,
          .fingerprint = std::move(fingerprint),
          .factory = std::move(factory)};
}

}  // namespace weir
