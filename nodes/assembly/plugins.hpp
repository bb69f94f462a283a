#pragma once

#include "nodes/assembly/plugin_table.hpp"
#include "nodes/assembly/weir_forwarder.hpp"

namespace weir {

/// The table in `actors/`, and the plugins that are clients of a node's edges.
inline PluginTable all_plugins() {
  PluginTable plugins = builtin_plugins();
  plugins.push_back(weir_forwarder());
  std::stable_sort(plugins.begin(), plugins.end(), [](const Plugin& left, const Plugin& right) {
    return left.info.role < right.info.role;
  });
  return plugins;
}

}  // namespace weir
