#pragma once

#include <memory>

#include "actors/plugins/common/plugin.hpp"
#include "persistence/streams/stream_store.hpp"

namespace weir {

struct NodeStores {
  std::shared_ptr<StreamStore> disk;
  std::shared_ptr<StreamStore> memory;
};

/// The "prepare" step: turns a config into the tree of actors that would run it, and binds the
/// ports that are new. It changes nothing that is running. Without `gathering`, pipes only deliver.
Result<ActorSpec> plan_node(const Config& config, const PluginTable& plugins,
                            const NodeStores& stores, NodeServices& services, bool gathering);

}  // namespace weir
