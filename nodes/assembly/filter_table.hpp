#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir {

/// Every parser and filter.
PluginTable filter_plugins();

}  // namespace weir
