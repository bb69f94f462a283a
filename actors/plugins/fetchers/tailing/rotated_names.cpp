#include "actors/plugins/fetchers/tailing/rotated_names.hpp"

#include <algorithm>

#include "messages/base/text.hpp"

namespace weir {
namespace {

constexpr std::string_view decimal_digits = "0123456789";

bool is_separator(char c) { return c == '.' || c == '-' || c == '_' || c == '~'; }

/// The number or date at the start of a text. One that no separator sets off must be long.
std::string_view generation_mark(std::string_view text) {
  const size_t first = is_separator(text[0]) ? 1 : 0;
  if (text[0] == '~' || text.find_first_of(decimal_digits) != first) return {};
  const size_t last = text.find_last_of("0123456789Z", text.find_first_not_of("0123456789.-_:TZW"));
  const std::string_view mark = text.substr(0, last + 1);
  return first == 1 || std::ranges::count_if(mark, is_digit) >= 6 ? mark : std::string_view();
}

size_t end_of_number(std::string_view text, size_t at) {
  return std::min(text.find_first_not_of(decimal_digits, at), text.size());
}

}  // namespace

std::string_view uncompressed_name(std::string_view name) {
  for (const std::string_view ending :
       {".gz", ".gzip", ".zst", ".zstd", ".xz", ".bz2", ".lz4", ".zip"}) {
    if (name.ends_with(ending)) return name.substr(0, name.size() - ending.size());
  }
  return name;
}

bool is_dated(std::string_view name, std::string_view original) {
  return std::ranges::count_if(name, is_digit) >= std::ranges::count_if(original, is_digit) + 8;
}

std::vector<Original> originals_of(std::string_view name) {
  const std::string_view bare = uncompressed_name(name);
  std::vector<Original> originals;
  if (bare != name) originals.push_back({std::string(bare), RotationKind::generation});
  for (size_t at = 1; at < bare.size(); ++at) {
    const bool set_off = is_separator(bare[at]);
    if (!set_off && (!is_digit(bare[at]) || is_digit(bare[at - 1]) || is_separator(bare[at - 1])))
      continue;
    const std::string start(bare.substr(0, at));
    const std::string_view mark = generation_mark(bare.substr(at));
    if (mark.empty()) {
      if (set_off) originals.push_back({start, RotationKind::backup});
      continue;
    }
    // An ending after the mark was either added with it, or is the original's own.
    const std::string ending(bare.substr(at + mark.size()));
    const bool sure =
        (ending.empty() || ending == ".old") && (mark[0] == '.' || is_dated(mark, ""));
    originals.push_back({start, sure ? RotationKind::generation : RotationKind::possible});
    if (!ending.empty()) originals.push_back({start + ending, RotationKind::possible});
  }
  return originals;
}

RotationKind rotation_kind_of(std::string_view name, std::string_view original) {
  RotationKind closest = RotationKind::none;
  for (const Original& each : originals_of(name)) {
    if (each.name == original) closest = std::max(closest, each.rotation_kind);
  }
  return closest;
}

std::string form_of(std::string_view name) {
  const std::string_view bare = uncompressed_name(name);
  std::string form;
  for (size_t at = 0; at < bare.size();) {
    const size_t digits = end_of_number(bare, at) - at;
    form += digits == 0 ? bare.substr(at, 1) : digits < 4 ? "0" : "0000";
    at += std::max<size_t>(digits, 1);
  }
  return form;
}

std::optional<std::string> pattern_between(std::string_view first, std::string_view last) {
  if (first >= last || first.size() != last.size() || form_of(first) != form_of(last)) return {};
  std::string pattern;
  size_t date_digits = 0;  // Of the date and time that have begun, if they have.
  bool dated = false;
  for (size_t at = 0; at < first.size();) {
    const std::string_view number = first.substr(at, end_of_number(first, at) - at);
    if (number.empty()) {
      if (at > 0 && !is_digit(first[at - 1])) date_digits = 0;
      if (std::string_view("*?[{}\\").find(first[at]) != std::string_view::npos) pattern += '\\';
      pattern += first[at++];
      continue;
    }
    const bool begins = (number.size() >= 4 && number.starts_with("20")) || number.size() == 10;
    // A number after the day that is the same in both may be a port's or a worker's.
    const bool varies = number != last.substr(at, number.size()) ||
                        (date_digits > 0 && date_digits < 8 && number.size() == 2);
    if (begins || date_digits > 0) date_digits += number.size();
    // The first difference must be in the date.
    if (date_digits == 0 && !dated && varies) return {};
    for (const char digit : number) pattern += varies ? "[0-9]" : std::string(1, digit);
    at += number.size();
    dated = dated || (date_digits >= 6 && first.substr(0, at) != last.substr(0, at));
  }
  return dated ? std::optional(pattern) : std::nullopt;
}

}  // namespace weir
