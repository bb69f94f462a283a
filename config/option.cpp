#include "config/option.hpp"

#include <algorithm>
#include <array>

namespace weir {

std::string_view name_of(PluginRole role) {
  constexpr auto names = std::to_array<std::string_view>(
      {"server", "gatherer", "parser", "filter", "forwarder", "fallbacker"});
  return names.at(static_cast<size_t>(role));
}

Option flag_option(std::string name, std::string summary) {
  return {.name = std::move(name),
          .type = Option::Type::choice,
          .summary = std::move(summary),
          .fallback = "false",
          .choices = {"true", "false"}};
}

const PluginInfo& info_of(const PluginCatalog& plugins, PluginRole role, std::string_view name) {
  return *std::find_if(plugins.begin(), plugins.end(), [&](const PluginInfo& plugin) {
    return plugin.role == role && plugin.name == name;
  });
}

}  // namespace weir
