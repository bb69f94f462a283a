#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string_view>

/// Weir's own diagnostics, one printable line each, on standard error. Thread-safe.
namespace weir::log {

enum class Level : uint8_t { info, warning, error, off };

void set_threshold(Level least);
void write(Level level, std::string_view line);

template <class... Arguments>
void info(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write(Level::info, fmt::format(format, std::forward<Arguments>(arguments)...));
}

template <class... Arguments>
void warning(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write(Level::warning, fmt::format(format, std::forward<Arguments>(arguments)...));
}

template <class... Arguments>
void error(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write(Level::error, fmt::format(format, std::forward<Arguments>(arguments)...));
}

}  // namespace weir::log
