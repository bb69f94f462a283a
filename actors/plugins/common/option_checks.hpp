#pragma once

#include <string_view>

#include "messages/base/result.hpp"

/// Checks that plugins of several roles share.
namespace weir {

/// Whether `name` is one or more letters, digits, '_', '-' and '.'.
bool is_plain_name(std::string_view name);

/// Only a shell expands "~/", so here it would name a directory called "~".
Result<> check_no_tilde(std::string_view path);

}  // namespace weir
