#include "actors/parsers/quoted.hpp"

#include <charconv>

namespace weir {
namespace {

/// Appends what the escape that `rest` starts with stands for, and returns its length.
size_t put_escape(std::string& out, std::string_view rest) {
  constexpr std::string_view letters = "ntr\"\\";
  constexpr std::string_view meanings = "\n\t\r\"\\";
  const char letter = rest.size() > 1 ? rest[1] : '\0';
  if (const size_t at = letters.find(letter); at != std::string_view::npos) {
    out.push_back(meanings[at]);
    return 2;
  }
  const size_t length = letter == 'x' ? 4 : letter == 'u' ? 6 : 0;
  unsigned code = 0;
  if (length == 0 || rest.size() < length ||
      std::from_chars(&rest[2], rest.data() + length, code, 16).ptr != rest.data() + length ||
      (code >= 0xD800 && code < 0xE000)) {
    out.push_back('\\');
    return 1;
  }
  const auto put = [&](unsigned byte) { out.push_back(static_cast<char>(byte)); };
  if (letter == 'x' || code < 0x80) {
    put(code);
    return length;
  }
  if (code >= 0x800) put(0xE0U | code >> 12U);
  put(code >= 0x800 ? 0x80U | (code >> 6U & 0x3FU) : 0xC0U | code >> 6U);
  put(0x80U | (code & 0x3FU));
  return length;
}

}  // namespace

Result<std::string> take_quoted(std::string_view& rest) {
  std::string text;
  for (size_t at = 1, stop = 0;
       (stop = rest.find_first_of("\"\\", at)) != std::string_view::npos;) {
    text.append(rest.substr(at, stop - at));
    if (rest[stop] == '"') {
      rest.remove_prefix(stop + 1);
      return text;
    }
    at = stop + put_escape(text, rest.substr(stop));
  }
  return fail(Code::invalid, "a quote is never closed");
}

}  // namespace weir
