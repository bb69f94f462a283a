#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "messages/base/result.hpp"
#include "messages/base/time.hpp"

namespace weir {

/// What a text says of a time. strptime and cctz cannot tell: they skip zone names, and fill in
/// what is missing without a word.
struct TimeParts {
  std::optional<int> year;
  std::optional<int> month;
  std::optional<int> day;  ///< Of the year, if there is no month.
  int hour = 0;
  int minute = 0;
  int second = 0;
  Duration fraction{};
  std::optional<bool> afternoon;
  std::optional<Duration> offset;
  std::string_view zone;
  std::optional<Duration> since_1970;
};

/// A format of strptime's, with the directives that Python, Ruby, Rust and cctz add, in the form
/// that `match_time` takes. An error if it cannot give one instant.
Result<std::string> compile_time_format(std::string_view format);

/// Nothing unless the format accounts for all of the text. Two further directives serve the common
/// forms: `%K` is any time of day or none, and `%J` any offset, zone name, both or neither.
std::optional<TimeParts> match_time(std::string_view compiled, std::string_view text);

}  // namespace weir
