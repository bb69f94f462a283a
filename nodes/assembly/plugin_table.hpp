#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir {

/// Every plugin that Weir ships. Validation and the plugin reference come from this table too.
PluginTable builtin_plugins();

}  // namespace weir
