#pragma once

#include "messages/protocols/node_host.hpp"

namespace weir {

class Reactor;

/// Runs the action's command or posts to its webhook, and blocks for up to a minute.
Result<> perform(const ScalingAction& action, Reactor& reactor);

}  // namespace weir
