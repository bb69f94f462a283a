#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "messages/base/address.hpp"
#include "messages/base/lookup.hpp"
#include "messages/base/time.hpp"

namespace weir {

/// A part of a config that has been checked against its options, with defaults filled in. The
/// accessors cannot fail for the type that the option has.
struct Setting {
  enum class Shape : uint8_t { absent, scalar, list, map };

  std::string key;  ///< Its name in the map that holds it.
  Shape shape = Shape::absent;
  int line = 0;
  bool given = false;   ///< False for a default.
  bool quoted = false;  ///< A text in a map that was written in quotes, and so is no number.
  std::string text;
  std::string shown;    ///< The text, but with `${file:...}` left as written: it may be a secret.
  uint64_t number = 0;  ///< A count, a size or a duration in nanoseconds; otherwise 0.
  std::vector<Setting> items;

  explicit operator bool() const { return shape != Shape::absent; }

  /// An absent setting if there is no such key.
  const Setting& operator[](std::string_view name) const;

  [[nodiscard]] const std::string& type() const { return (*this)["type"].text; }
  [[nodiscard]] bool flag() const { return text == "true"; }
  [[nodiscard]] Duration duration() const { return Duration(number); }
  [[nodiscard]] Address address() const { return Address::parse(text).value(); }
  [[nodiscard]] std::vector<std::string> texts() const { return map_each(items, &Setting::text); }
  [[nodiscard]] std::vector<std::string> keys() const { return map_each(items, &Setting::key); }
  [[nodiscard]] std::vector<std::string> types() const { return map_each(items, &Setting::type); }

  /// Equal for settings that mean the same, wherever they stand in the file.
  [[nodiscard]] std::string fingerprint() const;

  [[nodiscard]] std::string to_yaml() const;
};

}  // namespace weir
