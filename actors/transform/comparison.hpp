#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "messages/base/result.hpp"
#include "messages/model/event.hpp"

namespace weir {

/// A value as written in a condition.
struct Literal {
  std::string text;
  bool quoted = false;
};

using ValueTest = std::function<bool(const Value&)>;

const std::vector<std::string>& comparison_names();

/// The test `value <name> literal`. Against a bare number, values compare as numbers, and text
/// that is not one fails every test but `!=`. Against anything else they compare as text.
Result<ValueTest> make_comparison(std::string_view name, const Literal& literal);

}  // namespace weir
