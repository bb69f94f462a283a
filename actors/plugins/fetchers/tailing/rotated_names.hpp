#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

/// The names that rotation, compression and editors give to what was in a file.
namespace weir {

/// How a name is related to app.log, in rising order.
enum class RotationKind : uint8_t {
  none,
  backup,      ///< Any other ending: app.log~, app.log.old.
  possible,    ///< A generation, or another writer's file: app.log-1, app.1.log, app.log.1.x.
  generation,  ///< app.log.1, app.log-20260131.gz.
};

struct Original {
  std::string name;
  RotationKind rotation_kind = RotationKind::none;
};

/// Every name that this one may have been made from.
std::vector<Original> originals_of(std::string_view name);
RotationKind rotation_kind_of(std::string_view name, std::string_view original);

/// Less an ending such as ".gz".
std::string_view uncompressed_name(std::string_view name);

/// Whether a name adds a date to the original, and so sorts by age among its like.
bool is_dated(std::string_view name, std::string_view original);

/// What the names that one rule of rotation gives have in common: all but the values of numbers.
std::string form_of(std::string_view name);

/// If two paths differ in a date, a shell pattern for the paths that may be dated in between.
std::optional<std::string> pattern_between(std::string_view first, std::string_view last);

}  // namespace weir
