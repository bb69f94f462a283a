#pragma once

#include <re2/re2.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace weir::metrics {

/// As Prometheus reads a regular expression: a dot matches a line's end too.
RE2::Options regex_options();

/// A text in which `$1`, `${1}`, `$name` and `${name}` stand for groups of a regular expression,
/// and `$$` for the sign. An unknown group is empty.
class Replacement {
 public:
  /// The regular expression is valid, and outlives this.
  Replacement(const RE2& regex, std::string_view text);

  /// The parts of the text for a value. They point into this and into the value. Nothing unless the
  /// whole value matches.
  [[nodiscard]] std::optional<std::vector<std::string_view>> parts_for(
      std::string_view value) const;
  /// The same for the groups of any match.
  [[nodiscard]] std::vector<std::string_view> parts_of(
      std::span<const re2::StringPiece> groups) const;
  /// How many groups a match must find.
  [[nodiscard]] size_t group_count() const { return group_count_; }

 private:
  struct Part {
    std::string text;
    int group = -1;  ///< It comes after the text.
  };

  const RE2& regex_;
  std::vector<Part> parts_{1};
  size_t group_count_ = 0;
};

}  // namespace weir::metrics
