#include "actors/plugins/common/archive/minutes.hpp"

#include <fmt/core.h>

#include "messages/base/text.hpp"
#include "messages/base/units.hpp"

namespace weir::archive {
namespace {

constexpr size_t hour_length = std::string_view("yyyy/MM/dd/HH").size();

/// The years, months, days, hours or minutes in `parent`, as sorted paths. All else is left alone.
Result<std::vector<std::string>> children(ObjectStore& store, const std::string& parent) {
  WEIR_LET(names, store.list(parent));
  std::vector<std::string> paths;
  for (const std::string& name : names) {
    if (name.size() == (parent.empty() ? 4 : 2) && parse_count(name))
      paths.push_back(parent.empty() ? name : fmt::format("{}/{}", parent, name));
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

/// The minutes from `least` on in the first hour that has any, or in the last.
Result<std::vector<Minute>> find_hour(ObjectStore& store, const std::string& parent,
                                      const std::string& least, bool last) {
  WEIR_LET(paths, children(store, parent));
  if (last) std::reverse(paths.begin(), paths.end());
  std::vector<Minute> minutes;
  for (const std::string& path : paths) {
    if (path < least.substr(0, path.size())) continue;
    if (path.size() <= hour_length) {
      WEIR_LET(found, find_hour(store, path, least, last));
      if (!found.empty()) return found;
      continue;
    }
    const std::vector<std::string> parts = split(path, '/');
    const auto time = parse_timestamp(
        fmt::format("{}-{}-{}T{}:{}:00Z", parts[0], parts[1], parts[2], parts[3], parts[4]));
    if (time) minutes.push_back(minute_of(*time));
  }
  return minutes;
}

}  // namespace

std::string path_of(Minute minute) {
  std::string path = format_timestamp(minute).substr(0, hour_length + 3);
  std::ranges::replace_if(
      path, [](char c) { return c == '-' || c == 'T' || c == ':'; }, '/');
  return path;
}

std::string_view ending_of(Compression format) {
  return format == Compression::zstd ? ".jsonl.zst" : ".jsonl.gz";
}

std::optional<Compression> format_of(std::string_view name) {
  for (const Compression format : {Compression::zstd, Compression::gzip}) {
    if (name.ends_with(ending_of(format)) && name[0] != '_' && name[0] != '.') return format;
  }
  return std::nullopt;
}

Result<std::optional<Minute>> newest_minute(ObjectStore& store) {
  WEIR_LET(minutes, find_hour(store, "", "", true));
  return minutes.empty() ? std::nullopt : std::optional(minutes.front());
}

Result<std::vector<Minute>> minutes_from(ObjectStore& store, Minute from) {
  return find_hour(store, "", path_of(from), false);
}

Result<> remove_before(ObjectStore& store, Minute kept) {
  const std::string least = path_of(kept);
  // Down the path of `kept`: in the root, then in its year, month, day and hour.
  for (size_t length = 0; length <= hour_length; length += length == 0 ? 4 : 3) {
    WEIR_LET(paths, children(store, least.substr(0, length)));
    for (const std::string& path : paths) {
      if (path < least.substr(0, path.size())) WEIR_TRY(store.remove(path));
    }
  }
  return {};
}

}  // namespace weir::archive
