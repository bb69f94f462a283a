#include "actors/filters/unescaped.hpp"

#include <algorithm>
#include <charconv>

#include "messages/codecs/escapes.hpp"

namespace weir {

Unescaped::Unescaped(std::string_view original) : original_(original) {
  if (original.find('\\') == std::string_view::npos && original.find('%') == std::string_view::npos)
    return;
  text_.reserve(original.size());
  starts_.reserve(original.size() + 1);
  for (size_t at = 0; at < original.size();) {
    const std::string_view rest = original.substr(at);
    size_t length = 1;
    if (uint8_t byte = 0;
        rest[0] == '%' && rest.size() > 2 &&
        std::from_chars(&rest[1], rest.data() + 3, byte, 16).ptr == rest.data() + 3) {
      text_.push_back(static_cast<char>(byte));
      length = 3;
    } else if (rest[0] == '\\') {
      length = take_backslashes(rest);
    } else {
      text_.push_back(rest[0]);
    }
    while (starts_.size() < text_.size()) starts_.push_back(static_cast<uint32_t>(at));
    at += length;
  }
  starts_.push_back(static_cast<uint32_t>(original.size()));
}

/// A run of them is one, however often it was doubled. Returns how much of `rest` it has read.
size_t Unescaped::take_backslashes(std::string_view rest) {
  const size_t run = std::min(rest.find_first_not_of('\\'), rest.size());
  size_t literal = run;
  if (run < rest.size() && (rest[run] == '"' || rest[run] == '\'')) {
    // Each level of quoting puts 1, 3, 7... before a quote. The others are text.
    literal = run & (run + 1);
    if (literal == 0) {
      text_.push_back(rest[run]);
      return run + 1;
    }
  } else if (const size_t length = put_escape(text_, rest.substr(run - 1)); length > 0) {
    return run - 1 + length;
  }
  text_.push_back('\\');
  return literal;
}

}  // namespace weir
