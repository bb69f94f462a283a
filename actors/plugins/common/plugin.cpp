#include "actors/plugins/common/plugin.hpp"

#include <algorithm>

namespace weir {

const Plugin& find_plugin(const PluginTable& plugins, PluginRole role, const std::string& name) {
  const auto found = std::ranges::find_if(plugins, [&](const Plugin& plugin) {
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

Result<> check_no_tilde(std::string_view path) {
  if (!path.starts_with("~/")) return {};
  return fail(Code::invalid, "'~' is not expanded; write ${HOME}");
}

}  // namespace weir
