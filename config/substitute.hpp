#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "messages/base/result.hpp"

namespace weir {

/// Looks up an environment variable.
using Variables = std::function<std::optional<std::string>(const std::string& name)>;

std::optional<std::string> process_variable(const std::string& name);

struct Substituted {
  std::string text;
  std::string shown;  ///< As `text`, but safe to print, and gives `text` when substituted again.
};

/// Expands `${VAR}`, `${VAR:-default}`, `${env:VAR}` and `${file:PATH}`. `$${` stands for `${`.
/// It works on one value after the YAML is parsed, so what it inserts is never structure.
Result<Substituted> substitute(std::string_view text, const Variables& variables);

}  // namespace weir
