#include "actors/plugins/common/plugin.hpp"

#include <algorithm>

namespace weir {

const Plugin& find_plugin(const PluginTable& plugins, PluginRole role, const std::string& name) {
  const auto found = std::find_if(plugins.begin(), plugins.end(), [&](const Plugin& plugin) {
    return plugin.info.role == role && plugin.info.name == name;
  });
  require(found != plugins.end(), "a config names only plugins in the table");
  return *found;
}

PluginCatalog catalog_of(const PluginTable& plugins) {
  PluginCatalog catalog;
  catalog.reserve(plugins.size());
  for (const Plugin& plugin : plugins) catalog.push_back(plugin.info);
  return catalog;
}

}  // namespace weir
