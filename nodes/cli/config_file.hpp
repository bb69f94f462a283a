#pragma once

#include <fmt/core.h>

#include <optional>
#include <string>

#include "config/config.hpp"
#include "nodes/assembly/plugin_table.hpp"

namespace weir::cli {

/// The config as `node` would run it, or else nothing once its problems have been printed. They go
/// out without the prefix of a complaint, since each starts with a file and a line.
inline std::optional<Config> load_or_explain(const std::string& path, const NodeIdentity& node) {
  const PluginCatalog catalog = catalog_of(builtin_plugins());
  auto config = load_config(path, {catalog, node});
  if (config) return std::move(*config);
  fmt::print(stderr, "{}\n", config.error().message);
  return std::nullopt;
}

}  // namespace weir::cli
