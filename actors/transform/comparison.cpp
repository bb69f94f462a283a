#include "actors/transform/comparison.hpp"

#include <compare>
#include <cstring>

#include "actors/transform/pattern.hpp"
#include "messages/base/text.hpp"
#include "messages/base/units.hpp"

namespace weir {
namespace {

/// Wide enough to hold every 64-bit integer exactly.
using Number = long double;

std::optional<Number> number_in(std::string_view text) {
  if (const auto integer = parse_integer(text)) return static_cast<Number>(*integer);
  return parse_number(text);
}

std::optional<Number> number_of(const Value& value) {
  if (const auto* integer = std::get_if<int64_t>(&value)) return static_cast<Number>(*integer);
  if (const auto* number = std::get_if<double>(&value)) return *number;
  if (const auto* text = std::get_if<std::string_view>(&value)) return number_in(trim(*text));
  return std::nullopt;
}

template <class Test>
ValueTest on_text(Test test) {
  return [test](const Value& value) {
    const auto* text = std::get_if<std::string_view>(&value);
    return text != nullptr ? test(*text) : test(to_text(value));
  };
}

ValueTest by_order(std::string_view name, const Literal& literal) {
  const bool unequal = name == "!=";
  const auto holds = [unequal, less = name[0] == '<', more = name[0] == '>',
                      same = name.ends_with('=')](std::partial_ordering order) {
    if (unequal) return !std::is_eq(order);
    return (less && std::is_lt(order)) || (more && std::is_gt(order)) ||
           (same && std::is_eq(order));
  };
  const auto wanted = literal.quoted ? std::nullopt : number_in(literal.text);
  if (!wanted) {
    return on_text([holds, text = literal.text](std::string_view own) {
      return holds(own.compare(text) <=> 0);
    });
  }
  return [holds, wanted](const Value& value) {
    const auto own = number_of(value);
    return holds(own ? *own <=> *wanted : std::partial_ordering::unordered);
  };
}

Result<ValueTest> by_pattern(const std::string& pattern) {
  WEIR_TRY(check_pattern(pattern));
  return on_text(
      [compiled = Pattern(pattern, false)](std::string_view own) { return compiled.matches(own); });
}

}  // namespace

const std::vector<std::string>& comparison_names() {
  static const std::vector<std::string> names{
      "==", "!=", "<", "<=", ">", ">=", "contains", "starts_with", "ends_with", "matches"};
  return names;
}

Result<ValueTest> make_comparison(std::string_view name, const Literal& literal) {
  const std::string& text = literal.text;
  if (name == "matches") return by_pattern(text);
  if (name == "starts_with") {
    return on_text([text](std::string_view own) { return own.starts_with(text); });
  }
  if (name == "ends_with") {
    return on_text([text](std::string_view own) { return own.ends_with(text); });
  }
  if (name != "contains") return by_order(name, literal);
  return on_text([text](std::string_view own) {
    return text.empty() ||
           (!own.empty() && ::memmem(own.data(), own.size(), text.data(), text.size()) != nullptr);
  });
}

}  // namespace weir
