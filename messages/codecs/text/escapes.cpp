#include "messages/codecs/text/escapes.hpp"

#include <cstdint>

#include "messages/base/text.hpp"
#include "messages/base/units.hpp"
#include "messages/codecs/text/utf8.hpp"

namespace weir {
namespace {

/// The hexadecimal number after the backslash and its letter.
std::optional<uint32_t> escaped_number(std::string_view rest, size_t length) {
  if (rest.size() < length) return std::nullopt;
  return parse_whole<uint32_t>(rest.substr(2, length - 2), 16);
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

Result<std::string> take_quoted(std::string_view& rest) {
  for (size_t end = 0; (end = rest.find(rest[0], end + 1)) != std::string_view::npos;) {
    if ((end - rest.find_last_not_of('\\', end - 1)) % 2 == 0) continue;
    std::string text;
    unescape(rest.substr(1, end - 1), text);
    rest.remove_prefix(end + 1);
    return text;
  }
  return fail(Code::invalid, "a quote is never closed");
}

std::optional<std::string> take_string(std::string_view& rest, std::string_view escapes) {
  std::string text;
  for (size_t at = 1; at < rest.size(); ++at) {
    if (rest[at] == rest[0]) {
      rest.remove_prefix(at + 1);
      return text;
    }
    if (rest[at] == '\\' && at + 1 < rest.size() && contains(escapes, rest[at + 1])) {
      put_escape(text, rest.substr(at++));
    } else {
      text.push_back(rest[at]);
    }
  }
  return std::nullopt;
}

size_t put_go_escape(std::string& out, std::string_view text, char quote_mark, bool has_bytes) {
  const char kind = text.empty() ? '\0' : text[0];
  if (const size_t at = std::string_view("abfnrtv\\").find(kind); at != std::string_view::npos) {
    out += "\a\b\f\n\r\t\v\\"[at];
    return 1;
  }
  if (kind == quote_mark) {
    out += kind;
    return 1;
  }
  const bool is_octal = is_digit(kind);
  const size_t size = is_octal || kind == 'x' ? 3 : kind == 'u' ? 5 : kind == 'U' ? 9 : 0;
  if (size == 0 || text.size() < size) return 0;
  const auto code = is_octal ? parse_whole<uint32_t>(text.substr(0, size), 8)
                             : parse_whole<uint32_t>(text.substr(1, size - 1), 16);
  if (!code || *code > (size == 3 ? 0xFFU : 0x10'FFFFU) || (*code >= 0xD800 && *code < 0xE000))
    return 0;
  if (size == 3 && has_bytes) {
    out += static_cast<char>(*code);
  } else {
    put_character(out, *code);
  }
  return size;
}

}  // namespace weir
