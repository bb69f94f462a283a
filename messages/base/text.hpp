#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

namespace weir {

// These know only ASCII, whatever the locale.
inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
inline bool is_alphanumeric(char c) { return is_letter(c) || is_digit(c); }
inline char to_lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

/// Takes the text before `separator`, or all of it, from `rest`, and drops the separator.
inline std::string_view take_until(std::string_view& rest, char separator) {
  const std::string_view part = rest.substr(0, rest.find(separator));
  rest.remove_prefix(std::min(rest.size(), part.size() + 1));
  return part;
}

std::string_view trim(std::string_view text);
std::string to_lower(std::string_view text);
std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::string replaced(std::string text, std::string_view part, std::string_view other);

/// A regular expression that matches `text`. It escapes no more than it must, since people read it.
std::string regex_for(std::string_view text);

/// Whether `text` fits `pattern`, in which `*` stands for any run of characters.
bool fits(std::string_view pattern, std::string_view text);

template <class Items, class Item>
bool contains(const Items& items, const Item& item) {
  return std::find(items.begin(), items.end(), item) != items.end();
}

inline bool is_ascii(std::string_view text) {
  uint64_t bits = 0;
  for (uint64_t word = 0; text.size() >= sizeof word; text.remove_prefix(sizeof word)) {
    std::memcpy(&word, text.data(), sizeof word);
    bits |= word;
  }
  for (const char byte : text) bits |= static_cast<uint8_t>(byte);
  return (bits & 0x8080'8080'8080'8080U) == 0;
}

/// The size of the well-formed UTF-8 character that `text` starts with, or 0.
size_t utf8_character_size(std::string_view text);
bool is_utf8(std::string_view text);

/// At most so many bytes of it, without a broken character at the end.
std::string_view shortened(std::string_view text, size_t most_bytes);

/// `text` with control characters and invalid bytes escaped, so that it cannot drive a terminal.
std::string printable(std::string_view text);

/// Users' text inside a message: printable, shortened and in single quotes.
std::string quote(std::string_view text);

/// The end of a message about an unknown word: "did you mean 'x'?", or else the choices.
std::string suggest(std::string_view typed, const std::vector<std::string>& known);

/// Whether a message ends in the "did you mean" of `suggest`.
inline bool has_suggestion(std::string_view message) { return message.ends_with('?'); }

/// Whether `name` is one or more letters, digits, '_', '-' and '.'.
inline bool is_plain_name(std::string_view name) {
  const auto plain = [](char c) { return is_alphanumeric(c) || c == '_' || c == '-' || c == '.'; };
  return !name.empty() && std::ranges::all_of(name, plain);
}

}  // namespace weir
