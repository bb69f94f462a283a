#include "actors/fetchers/rotated_names.hpp"

#include <algorithm>

namespace weir {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_generation_mark(std::string_view text) {
  return text.size() >= 2 && text[0] != '~' && is_digit(text[1]) &&
         text.find_first_not_of("0123456789.-_:TZ") == std::string_view::npos;
}

}  // namespace

std::string_view uncompressed_name(std::string_view name) {
  for (const std::string_view ending : {".gz", ".zst", ".xz", ".bz2", ".lz4", ".zip"}) {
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
  if (bare != name) originals.push_back({std::string(bare), Kinship::generation});
  const size_t dot = bare.rfind('.');
  for (size_t at = 0; (at = bare.find_first_of(".-_~", at + 1)) != std::string_view::npos;) {
    const std::string start(bare.substr(0, at));
    const std::string_view rest = bare.substr(at);
    originals.push_back({start, !is_generation_mark(rest)              ? Kinship::backup
                                : rest[0] == '.' || is_dated(rest, "") ? Kinship::generation
                                                                       : Kinship::possible});
    if (dot != std::string_view::npos && at < dot && is_generation_mark(rest.substr(0, dot - at)))
      originals.push_back({start + std::string(bare.substr(dot)), Kinship::possible});
  }
  return originals;
}

Kinship kinship_of(std::string_view name, std::string_view original) {
  Kinship closest = Kinship::none;
  for (const Original& each : originals_of(name)) {
    if (each.name == original) closest = std::max(closest, each.kinship);
  }
  return closest;
}

}  // namespace weir
