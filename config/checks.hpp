#pragma once

#include "config/config.hpp"
#include "config/reader.hpp"

namespace weir {

/// Finds the faults that lie between keys, once each key is valid alone. `config` is made of
/// `root`.
void check_config(const Setting& root, const Config& config, const PluginCatalog& plugins,
                  Problems& problems);

/// A sentence for each pipe that, once full, stops others that take the same input.
std::vector<std::string> describe_shared_input(const Config& config);

}  // namespace weir
