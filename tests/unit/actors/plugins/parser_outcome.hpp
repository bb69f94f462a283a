#pragma once

#include <fmt/core.h>

#include "sim/fuzz/parser_trial.hpp"
#include "tests/unit/support.hpp"

namespace weir::test {

/// Each event as "body | name=value ...", with its time if that has changed. Text is in quotes.
inline std::vector<std::string> outcome_of(const std::string& gatherer, std::string_view text) {
  std::vector<std::string> lines;
  for (const OwnedEvent& event : fuzz::run_lines(fuzz::chain_of(gatherer), text)) {
    std::string& line = lines.emplace_back(event.body + " |");
    event.view().attributes.for_each([&](const Attribute& attribute) {
      const char* mark = attribute.value.index() == 0 ? "'" : "";
      line += fmt::format(" {}={}{}{}", attribute.name, mark, to_text(attribute.value), mark);
    });
    if (const std::string time = format_timestamp(event.time); time != "2026-01-31T12:00:00Z")
      line += " @" + time;
  }
  return lines;
}

}  // namespace weir::test
