#pragma once

#include <optional>
#include <span>

#include "actors/io/http/http_server.hpp"

namespace weir::http {

struct Asset {
  std::string_view name;
  std::string_view content;
};

/// The files of nodes/console and its libraries. The build writes the definition.
std::span<const Asset> console_assets();

/// The console's page at "/" and its files below "/console/". They are the same for all callers.
std::optional<Response> asset_at(std::string_view path);

}  // namespace weir::http
