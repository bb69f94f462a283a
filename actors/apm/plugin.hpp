#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir::apm {

/// The subtree `/apm`, if one of the node's pipes has that forwarder.
std::optional<ActorSpec> plan(const Config& config, NodeServices& services);

}  // namespace weir::apm
