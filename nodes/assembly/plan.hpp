#pragma once

#include <memory>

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

}  // namespace weir
