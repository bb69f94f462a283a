#pragma once

#include <re2/re2.h>

#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "messages/base/result.hpp"

namespace weir {

/// One of Weir's own regular expressions, over bytes.
std::unique_ptr<const RE2> compile_pattern(std::string_view text);

/// A user's regular expression, over characters. A byte that is not UTF-8 counts as the Latin-1
/// character, so that it cannot hide the text around it.
class Pattern {
 public:
  /// The whole match, and then its groups. One that took no part has no data.
  using Groups = std::span<const re2::StringPiece>;

  explicit Pattern(std::string_view text, bool dot_takes_newlines = true);

  [[nodiscard]] const RE2& expression() const { return *over_characters_; }
  [[nodiscard]] bool matches(std::string_view text) const;
  /// Visits each match, with its first `groups` groups, for as long as the visitor returns true.
  void for_each_match(std::string_view text, int groups,
                      const std::function<bool(Groups)>& visit) const;

 private:
  std::shared_ptr<const RE2> over_characters_;
  /// The same for ASCII, where it is quicker.
  std::shared_ptr<const RE2> over_bytes_;
};

Result<> check_pattern(std::string_view text);

}  // namespace weir
