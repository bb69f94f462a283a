#include "actors/transform/condition.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <compare>
#include <cstring>

#include "actors/transform/field.hpp"
#include "actors/transform/pattern.hpp"
#include "messages/base/text.hpp"
#include "messages/base/units.hpp"
#include "messages/codecs/text/escapes.hpp"

namespace weir {
namespace {

constexpr size_t deepest_nesting = 64;

struct Token {
  std::string text;
  bool quoted = false;
  size_t column = 0;
};

using ValueTest = std::function<bool(const Value&)>;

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

/// Against a bare number, values compare as numbers, and text that is not one fails every test but
/// `!=`. Against anything else they compare as text.
ValueTest by_order(std::string_view name, const Token& literal) {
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

constexpr std::array comparison_names{"==", "!=",       "<",           "<=",        ">",
                                      ">=", "contains", "starts_with", "ends_with", "matches"};

/// The test `value <name> literal`.
Result<ValueTest> make_comparison(std::string_view name, const Token& literal) {
  const std::string& text = literal.text;
  if (name == "matches") {
    WEIR_TRY(check_pattern(text));
    return on_text(
        [pattern = Pattern(text, false)](std::string_view own) { return pattern.matches(own); });
  }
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

bool is_word_character(char c) {
  return is_alphanumeric(c) || static_cast<uint8_t>(c) >= 0x80 ||
         std::string_view("_.-+/@").find(c) != std::string_view::npos;
}

Result<std::vector<Token>> tokenize(std::string_view text) {
  std::vector<Token> tokens;
  for (size_t at = 0; (at = text.find_first_not_of(" \t\r\n", at)) != std::string_view::npos;) {
    const size_t start = at;
    if (text[at] == '"' || text[at] == '\'') {
      std::string_view rest = text.substr(at);
      // Other escapes stay, for regular expressions.
      auto value = take_string(rest, "\\\"'nrt");
      if (!value) return fail(Code::invalid, "column {}: the string is never closed", start + 1);
      tokens.push_back({std::move(*value), true, start + 1});
      at = text.size() - rest.size();
      continue;
    }
    const auto is_operator = [](char c) {
      return std::string_view("=!<>&|~").find(c) != std::string_view::npos;
    };
    const auto continues = is_word_character(text[at]) ? +is_word_character : +is_operator;
    if (continues(text[at++])) {
      while (at < text.size() && continues(text[at])) ++at;
    }
    tokens.push_back({std::string(text.substr(start, at - start)), false, start + 1});
  }
  tokens.push_back({.column = text.size() + 1});
  return tokens;
}

class Parser {
 public:
  explicit Parser(std::vector<Token> tokens) : tokens_(std::move(tokens)) {}

  Result<Condition> whole() {
    WEIR_LET(condition, any_of(0));
    if (at_ + 1 < tokens_.size()) return unexpected("'and', 'or' or the end");
    return condition;
  }

 private:
  [[nodiscard]] const Token& next() const { return tokens_[at_]; }

  bool accept(std::string_view word) {
    const bool found = !next().quoted && next().text == word;
    if (found) ++at_;
    return found;
  }

  [[nodiscard]] Failure at_column(const Error& error) const {
    return fail(error.within(fmt::format("column {}", next().column)));
  }

  [[nodiscard]] Failure unexpected(std::string_view wanted) const {
    const std::string found = at_ + 1 == tokens_.size() ? "the end" : quote(next().text);
    return at_column({Code::invalid, fmt::format("expected {}, but found {}", wanted, found)});
  }

  /// Parts joined by `word`; the first that gives `decisive` decides.
  template <class Part>
  Result<Condition> joined(std::string_view word, bool decisive, Part part) {
    std::vector<Condition> parts;
    do {
      WEIR_LET(one, part());
      parts.push_back(std::move(one));
    } while (accept(word));
    if (parts.size() == 1) return parts.front();
    return [parts, decisive](const Event& event) {
      const auto decides = [&](const Condition& one) { return one(event) == decisive; };
      return std::ranges::any_of(parts, decides) == decisive;
    };
  }

  Result<Condition> any_of(size_t depth) {
    return joined("or", true, [&] { return joined("and", false, [&] { return term(depth); }); });
  }

  Result<Condition> term(size_t depth) {
    if (depth > deepest_nesting) {
      return at_column({Code::invalid, "the condition is nested too deeply"});
    }
    if (accept("not")) {
      WEIR_LET(inner, term(depth + 1));
      return [inner = inner](const Event& event) { return !inner(event); };
    }
    if (accept("(")) {
      WEIR_LET(inner, any_of(depth + 1));
      if (!accept(")")) return unexpected("')'");
      return inner;
    }
    if (const bool truth = accept("true"); truth || accept("false")) {
      return [truth](const Event&) { return truth; };
    }
    WEIR_LET(subject, field());
    const bool when_absent = !next().quoted && next().text == "!=";
    WEIR_LET(passes, test(subject));
    return [subject = subject, passes = passes, when_absent](const Event& event) {
      const auto value = subject.of(event);
      return value ? passes(*value) : when_absent;
    };
  }

  Result<Field> field() {
    if (accept("attributes")) {
      if (!accept("[") || !next().quoted) {
        return unexpected("attributes.NAME or attributes[\"NAME\"]");
      }
      const Field named = Field::attribute(tokens_[at_++].text);
      if (!accept("]")) return unexpected("']'");
      return named;
    }
    if (next().quoted || next().text.empty()) return unexpected("a field");
    auto named = Field::parse(next().text);
    if (!named) return at_column(named.error());
    ++at_;
    return named;
  }

  Result<ValueTest> test(const Field& subject) {
    if (accept("exists")) return [](const Value&) { return true; };
    if (accept("in")) return membership(subject);
    for (const char* name : comparison_names) {
      if (accept(name)) return comparison(subject, name);
    }
    std::vector<std::string> known(comparison_names.begin(), comparison_names.end());
    known.insert(known.end(), {"in", "exists"});
    if (next().text.empty()) return unexpected("an operator");
    return at_column({Code::invalid, fmt::format("unknown operator {}; {}", quote(next().text),
                                                 suggest(next().text, known))});
  }

  Result<ValueTest> comparison(const Field& subject, std::string_view name) {
    const Token& literal = next();
    if (!literal.quoted && !parse_number(literal.text) && literal.text != "true" &&
        literal.text != "false") {
      return unexpected("a quoted string, a number, true or false");
    }
    if (subject.is_kind() && name.ends_with('=') && !event_kind_named(literal.text)) {
      return unexpected(R"(a kind: "log", "metric", "span", "tree" or "record")");
    }
    auto made = make_comparison(name, literal);
    if (!made) return at_column(made.error());
    ++at_;
    return made;
  }

  Result<ValueTest> membership(const Field& subject) {
    if (!accept("[")) return unexpected("'['");
    std::vector<ValueTest> equals;
    do {
      WEIR_LET(one, comparison(subject, "=="));
      equals.push_back(std::move(one));
    } while (accept(","));
    if (!accept("]")) return unexpected("',' or ']'");
    return [equals](const Value& value) {
      return std::ranges::any_of(equals, [&](const ValueTest& one) { return one(value); });
    };
  }

  std::vector<Token> tokens_;
  size_t at_ = 0;
};

}  // namespace

Result<Condition> parse_condition(std::string_view text) {
  WEIR_LET(tokens, tokenize(text));
  return Parser(std::move(tokens)).whole();
}

Option condition_option(std::string summary, IfAbsent absent) {
  return text_option("when", std::move(summary), std::move(absent), check_by<parse_condition>);
}

}  // namespace weir
