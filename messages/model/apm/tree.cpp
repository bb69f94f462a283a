#include "messages/model/apm/tree.hpp"

#include <array>

#include "messages/model/log_fields.hpp"

namespace weir::apm {

std::string_view name_of(Level level) {
  constexpr auto names =
      std::to_array<std::string_view>({"", "trace", "debug", "info", "warn", "error", "fatal"});
  return names.at(static_cast<size_t>(level));
}

Level level_named(std::string_view word) { return static_cast<Level>(severity_named(word).grade); }

}  // namespace weir::apm
