#include "messages/base/text.hpp"

#include <fmt/format.h>

#include <cstdint>
#include <numeric>
#include <span>

namespace weir {
namespace {

/// Edit distance in which swapping two neighbours counts as one slip.
size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> before(to.size() + 1);
  std::vector<size_t> previous(to.size() + 1);
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= from.size(); ++i) {
    before.swap(previous);
    previous.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= to.size(); ++j) {
      const size_t change = from[i - 1] == to[j - 1] ? 0 : 1;
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, previous[j - 1] + change});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
        row[j] = std::min(row[j], before[j - 2] + 1);
      }
    }
  }
  return row.back();
}

bool is_control(std::string_view character) {
  const auto first = static_cast<uint8_t>(character[0]);
  if (first == 0xC2) return static_cast<uint8_t>(character[1]) < 0xA0;
  // These reorder the rest of the line.
  const std::string_view start = character.substr(0, 3);
  if ((start >= "\xE2\x80\xAA" && start <= "\xE2\x80\xAE") ||
      (start >= "\xE2\x81\xA6" && start <= "\xE2\x81\xA9"))
    return true;
  return first < 0x20 || first == 0x7F;
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const size_t first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::string to_lower(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = to_lower(letter);
  return lower;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (size_t end = 0; (end = text.find(separator)) != std::string_view::npos;) {
    parts.emplace_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.emplace_back(text);
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

bool fits(std::string_view pattern, std::string_view text) {
  const size_t first = pattern.find('*');
  if (first == std::string_view::npos) return pattern == text;
  if (!text.starts_with(pattern.substr(0, first))) return false;
  text.remove_prefix(first);
  pattern.remove_prefix(first + 1);
  for (size_t star = 0; (star = pattern.find('*')) != std::string_view::npos;) {
    const size_t at = text.find(pattern.substr(0, star));
    if (at == std::string_view::npos) return false;
    text.remove_prefix(at + star);
    pattern.remove_prefix(star + 1);
  }
  return text.ends_with(pattern);
}

size_t utf8_character_size(std::string_view text) {
  if (text.empty()) return 0;
  const auto first = static_cast<uint8_t>(text[0]);
  if (first < 0x80) return 1;
  const size_t size = first >= 0xF0 ? 4 : first >= 0xE0 ? 3 : 2;
  if (first < 0xC2 || first > 0xF4 || text.size() < size) return 0;
  uint32_t point = first & (0x7FU >> size);
  for (size_t i = 1; i < size; ++i) {
    const auto next = static_cast<uint8_t>(text[i]);
    if ((next & 0xC0U) != 0x80) return 0;
    point = point << 6U | (next & 0x3FU);
  }
  const bool overlong = (size == 3 && point < 0x800) || (size == 4 && point < 0x10000);
  const bool surrogate = point >= 0xD800 && point <= 0xDFFF;
  return overlong || surrogate || point > 0x10FFFF ? 0 : size;
}

bool is_utf8(std::string_view text) {
  if (is_ascii(text)) return true;
  while (!text.empty()) {
    const size_t size = utf8_character_size(text);
    if (size == 0) return false;
    text.remove_prefix(size);
  }
  return true;
}

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const size_t size = utf8_character_size(text);
    if (size > 0 && !is_control(text)) {
      shown.append(text.substr(0, size));
      text.remove_prefix(size);
      continue;
    }
    switch (text[0]) {
      case '\n': shown += "\\n"; break;
      case '\r': shown += "\\r"; break;
      case '\t': shown += "\\t"; break;
      default: shown += fmt::format("\\x{:02x}", static_cast<uint8_t>(text[0]));
    }
    text.remove_prefix(1);
  }
  return shown;
}

std::string quote(std::string_view text) {
  constexpr size_t longest = 256;
  return fmt::format("'{}{}'", printable(text.substr(0, longest)),
                     text.size() > longest ? "..." : "");
}

std::string suggest(std::string_view typed, const std::vector<std::string>& known) {
  if (known.empty()) return "there are none";
  const std::string wanted = to_lower(typed.substr(0, 256));
  const std::string* best = nullptr;
  size_t best_distance = std::clamp<size_t>(wanted.size() / 3, 1, 3) + 1;
  for (const std::string& candidate : known) {
    const size_t distance = edit_distance(wanted, to_lower(candidate));
    if (distance < best_distance) {
      best = &candidate;
      best_distance = distance;
    }
  }
  if (best != nullptr) return fmt::format("did you mean {}?", quote(*best));
  constexpr size_t most_listed = 12;
  const auto listed = std::span(known).first(std::min(known.size(), most_listed));
  return fmt::format("expected one of: {}{}", fmt::join(listed, ", "),
                     known.size() > most_listed ? ", ..." : "");
}

std::string_view shortened(std::string_view text, size_t most_bytes) {
  if (text.size() <= most_bytes) return text;
  for (size_t at = most_bytes; at > 0 && at + 3 >= most_bytes; --at) {
    if ((static_cast<uint8_t>(text[at]) & 0xC0U) != 0x80) return text.substr(0, at);
  }
  return text.substr(0, most_bytes);
}

std::string replaced(std::string text, std::string_view part, std::string_view other) {
  for (size_t at = 0; (at = text.find(part, at)) != std::string::npos; at += other.size())
    text.replace(at, part.size(), other);
  return text;
}

std::string regex_for(std::string_view text) {
  std::string regex;
  for (const char c : text)
    (regex += contains(std::string_view(R"(\.+*?()|[]{}^$)"), c) ? "\\" : "") += c;
  return regex;
}

}  // namespace weir
