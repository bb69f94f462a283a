#include "actors/plugins/common/option_checks.hpp"

#include <algorithm>
#include <cctype>

namespace weir {

bool is_plain_name(std::string_view name) {
  const auto is_plain = [](char c) {
    return std::isalnum(static_cast<uint8_t>(c)) != 0 || c == '_' || c == '-' || c == '.';
  };
  return !name.empty() && std::ranges::all_of(name, is_plain);
}

Result<> check_no_tilde(std::string_view path) {
  if (!path.starts_with("~/")) return {};
  return fail(Code::invalid, "'~' is not expanded; write ${HOME}");
}

}  // namespace weir
