#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "actors/plugins/filters/unescaped.hpp"
#include "actors/transform/pattern.hpp"

namespace weir {

/// The names that `redact` is given, with `*` for any characters. One fits in any letter case, with
/// or without its `_` and `-`, after a prefix, and as any part of a dotted name.
class SecretNames {
 public:
  explicit SecretNames(const std::vector<std::string>& names);

  [[nodiscard]] bool has(std::string_view name) const;
  /// False if no name can be in the text, which is quick to tell.
  [[nodiscard]] bool may_be_in(std::string_view text) const;

 private:
  [[nodiscard]] bool matches(std::string_view name) const;

  std::vector<std::string> names_;
  std::unique_ptr<const RE2> whole_;
  std::unique_ptr<const RE2> hint_;
  /// Line after line has the same keys.
  mutable std::map<std::string, bool, std::less<>> verdicts_;
};

struct NamedValue {
  TextRange range;  ///< In the unescaped text, and without the value's own quotes.
  /// The quote around its key, if it has none itself. A mask in these keeps JSON well-formed.
  TextRange key_quote;
};

/// Finds the values of the names in any text: JSON, whole or broken or inside a string,
/// `key=value`, URLs, headers, XML, forms, flags, lists of names and values, and the way that
/// languages print maps. Where a value's end is in doubt, it takes the later one.
std::vector<NamedValue> find_named_values(const Unescaped& text, const SecretNames& names);

}  // namespace weir
