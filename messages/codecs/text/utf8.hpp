#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "messages/base/text.hpp"

namespace weir {

/// A number that is no character becomes U+FFFD.
inline void put_character(std::string& out, uint32_t code) {
  if (code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) code = 0xFFFD;
  if (code < 0x80) return out.push_back(static_cast<char>(code));
  uint32_t more = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  out.push_back(static_cast<char>(0xFF80U >> more | code >> 6 * more));
  while (more-- > 0) out.push_back(static_cast<char>(0x80U | (code >> 6 * more & 0x3FU)));
}

/// With U+FFFD for each byte that is not part of a character.
inline std::string valid_utf8(std::string_view text) {
  if (is_utf8(text)) return std::string(text);
  std::string valid;
  while (!text.empty()) {
    const size_t size = utf8_character_size(text);
    valid += size == 0 ? "\uFFFD" : text.substr(0, size);
    text.remove_prefix(size == 0 ? 1 : size);
  }
  return valid;
}

}  // namespace weir
