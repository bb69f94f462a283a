#pragma once

#include <string>
#include <string_view>

#include "config/option.hpp"

/// Options and checks that plugins of several roles share.
namespace weir {

/// `true` or `false`, and false unless given.
Option flag_option(std::string name, std::string summary);

/// Whether `name` is one or more letters, digits, '_', '-' and '.'.
bool is_plain_name(std::string_view name);

/// Only a shell expands "~/", so here it would name a directory called "~".
Result<> check_no_tilde(std::string_view path);

}  // namespace weir
