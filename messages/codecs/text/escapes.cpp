#include "messages/codecs/text/escapes.hpp"

#include <charconv>
#include <cstdint>
#include <optional>

#include "messages/codecs/text/utf8.hpp"

namespace weir {
namespace {

/// The hexadecimal number after the backslash and its letter.
std::optional<uint32_t> escaped_number(std::string_view rest, size_t length) {
  uint32_t code = 0;
  if (rest.size() < length) return std::nullopt;
  const char* end = rest.data() + length;
  return std::from_chars(&rest[2], end, code, 16).ptr == end ? std::optional(code) : std::nullopt;
}

}  // namespace

size_t put_escape(std::string& out, std::string_view rest) {
  constexpr std::string_view letters = "\"\\n/trbf'";
  constexpr std::string_view meanings = "\"\\\n/\t\r\b\f'";
  const char letter = rest.size() > 1 ? rest[1] : '\0';
  for (size_t i = 0; i < letters.size(); ++i) {
    if (letters[i] != letter) continue;
    out.push_back(meanings[i]);
    return 2;
  }
  const size_t length = letter == 'x' ? 4 : letter == 'u' ? 6 : letter == 'U' ? 10 : 0;
  const auto code = length == 0 ? std::nullopt : escaped_number(rest, length);
  if (!code) return 0;
  if (*code >> 10U == 0xD800U >> 10U && rest.substr(length).starts_with("\\u")) {
    if (const auto low = escaped_number(rest.substr(length), 6);
        low && *low >> 10U == 0xDC00U >> 10U) {
      put_character(out, 0x10000 + ((*code & 0x3FFU) << 10U | (*low & 0x3FFU)));
      return length + 6;
    }
  }
  letter == 'x' ? out.push_back(static_cast<char>(*code)) : put_character(out, *code);
  return length;
}

void unescape(std::string_view quoted, std::string& out) {
  out.clear();
  size_t at = 0;
  for (size_t stop = 0; (stop = quoted.find('\\', at)) != std::string_view::npos;) {
    const size_t length = put_escape(out.append(quoted, at, stop - at), quoted.substr(stop));
    at = stop + length;
    if (length > 0) continue;
    out.clear();
    for (size_t i = 0; i < quoted.size(); ++i) {
      if (!quoted.substr(i).starts_with("\\\"")) out.push_back(quoted[i]);
    }
    return;
  }
  out.append(quoted, at);
}

}  // namespace weir
