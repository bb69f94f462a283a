#include "config/problems.hpp"

#include <fmt/core.h>

#include <set>

#include "messages/base/text.hpp"

namespace weir {

Result<> Problems::result() const {
  constexpr size_t most_shown = 20;
  if (found_.empty()) return {};
  const std::set<std::pair<int, std::string>> distinct(found_.begin(), found_.end());
  std::vector<std::string> lines;
  for (const auto& [line, message] : distinct) {
    if (lines.size() == most_shown) {
      lines.push_back(fmt::format("and {} more", distinct.size() - most_shown));
      break;
    }
    lines.push_back(printable(fmt::format("{}:{}: {}", file_, line, message)));
  }
  return fail(Code::invalid, join(lines, "\n"));
}

}  // namespace weir
