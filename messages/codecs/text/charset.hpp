#pragma once

#include <string>
#include <string_view>

#include "messages/base/result.hpp"

namespace weir {

/// A character set that the C library can convert, other than UTF-8.
struct Charset {
  std::string name;  ///< Empty for UTF-8, whose bytes pass unchanged.
  std::string lf = "\n";
  std::string cr = "\r";

  static Result<Charset> named(std::string_view name);

  /// The size of its smallest character, at whose multiples all characters start.
  [[nodiscard]] size_t unit() const { return lf.size(); }

  /// Takes `bytes` and gives UTF-8, with U+FFFD for what is no character. Half a character at the
  /// end is left in `bytes`, unless they are `complete`.
  std::string take_as_utf8(std::string_view& bytes, bool complete) const;
};

}  // namespace weir
