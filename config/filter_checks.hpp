#pragma once

#include "config/config.hpp"
#include "config/problems.hpp"

namespace weir {

/// Checks that each filter can work where it stands, and each forwarder carry what it will get.
void check_filters(const Setting& pipe, const Config& config, const PluginCatalog& plugins,
                   Problems& problems);

}  // namespace weir
