#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

/// Reads the path and the query of a URL.
namespace weir::http {

using Parameters = std::vector<std::pair<std::string, std::string>>;

/// A percent sign that starts no escape stands for itself.
std::string unescaped(std::string_view text, bool plus_is_space = false);
Parameters parameters_of(std::string_view query);

}  // namespace weir::http
