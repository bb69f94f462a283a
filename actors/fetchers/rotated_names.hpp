#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

/// The names that rotation, compression and editors give to what was in a file.
namespace weir {

/// How a name is related to app.log, in rising order.
enum class Kinship : uint8_t {
  none,
  backup,      ///< Any other ending: app.log~, app.log.old.
  possible,    ///< A generation, or another writer's file: app.log-1, app-2026-01-31.log.
  generation,  ///< app.log.1, app.log-20260131.gz.
};

struct Original {
  std::string name;
  Kinship kinship = Kinship::none;
};

/// Every name that this one may have been made from.
std::vector<Original> originals_of(std::string_view name);
Kinship kinship_of(std::string_view name, std::string_view original);

/// Less an ending such as ".gz".
std::string_view uncompressed_name(std::string_view name);

/// Whether a name adds a date to the original, and so sorts by age among its like.
bool is_dated(std::string_view name, std::string_view original);

}  // namespace weir
