#include "messages/base/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>

#include "messages/base/text.hpp"

namespace weir::log {
namespace {

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("weir", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc);
    return made;
  }();
  return instance;
}

spdlog::level::level_enum to_spdlog(Level level) {
  using Theirs = spdlog::level::level_enum;
  constexpr std::array levels{Theirs::info, Theirs::warn, Theirs::err, Theirs::off};
  return levels.at(static_cast<size_t>(level));
}

}  // namespace

void set_threshold(Level least) { logger().set_level(to_spdlog(least)); }

void write(Level level, std::string_view line) {
  const std::string shown = printable(line);
  logger().log(to_spdlog(level), spdlog::string_view_t(shown));
}

}  // namespace weir::log
