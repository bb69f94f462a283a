#pragma once

#include <optional>

#include "actors/io/object_store/object_store.hpp"
#include "messages/codecs/compression.hpp"

/// An archive's directories, `yyyy/MM/dd/HH/mm` in UTC, and the files in them.
namespace weir::archive {

using Minute = std::chrono::sys_time<std::chrono::minutes>;

inline Minute minute_of(Timestamp time) { return std::chrono::floor<std::chrono::minutes>(time); }
std::string path_of(Minute minute);

std::string_view ending_of(Compression format);
/// Nothing for a name that is not an archived file's.
std::optional<Compression> format_of(std::string_view name);

Result<std::optional<Minute>> newest_minute(ObjectStore& store);
/// The first minutes from `from` on, in order: those of one hour.
Result<std::vector<Minute>> minutes_from(ObjectStore& store, Minute from);
Result<> remove_before(ObjectStore& store, Minute kept);

}  // namespace weir::archive
