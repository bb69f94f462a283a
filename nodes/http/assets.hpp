#pragma once

#include <span>
#include <string_view>

namespace weir::http {

struct Asset {
  std::string_view name;
  std::string_view content;
};

/// The files of nodes/console and its libraries. The build writes the definition.
std::span<const Asset> console_assets();

}  // namespace weir::http
