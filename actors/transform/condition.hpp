#pragma once

#include <functional>
#include <string_view>

#include "config/option.hpp"
#include "messages/model/event.hpp"

namespace weir {

using Condition = std::function<bool(const Event&)>;

/// Compiles an expression such as `body contains "x" and not attributes.level in ["a", "b"]`.
/// `docs/reference/configuration.md` has the grammar. An error names the column.
Result<Condition> parse_condition(std::string_view text);

/// The `when` option that filters share.
Option condition_option(std::string summary, bool required);
/// Always true if the filter has no `when`.
Condition condition_of(const Setting& options);

}  // namespace weir
