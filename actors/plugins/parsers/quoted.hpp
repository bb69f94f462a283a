#pragma once

#include <string>
#include <string_view>

#include "messages/base/result.hpp"

namespace weir {

/// Takes the text in quotes that `rest` starts with, and resolves its escapes.
Result<std::string> take_quoted(std::string_view& rest);

}  // namespace weir
