#include "actors/plugins/common/plugin.hpp"

#include <algorithm>

#include "messages/base/text.hpp"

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

bool is_plain_name(std::string_view name) {
  const auto is_plain = [](char c) {
    return is_alphanumeric(c) || c == '_' || c == '-' || c == '.';
  };
  return !name.empty() && std::ranges::all_of(name, is_plain);
}

Result<> check_no_tilde(std::string_view path) {
  if (!path.starts_with("~/")) return {};
  return fail(Code::invalid, "'~' is not expanded; write ${HOME}");
}

}  // namespace weir
