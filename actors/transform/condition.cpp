#include "actors/transform/condition.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "actors/transform/comparison.hpp"
#include "actors/transform/field.hpp"
#include "messages/base/text.hpp"
#include "messages/base/units.hpp"

namespace weir {
namespace {

constexpr size_t deepest_nesting = 64;

struct Token {
  Literal value;
  size_t column = 0;
};

bool is_word_character(char c) {
  return std::isalnum(static_cast<uint8_t>(c)) != 0 || static_cast<uint8_t>(c) >= 0x80 ||
         std::string_view("_.-+/@").find(c) != std::string_view::npos;
}

/// Reads the string whose opening quote is at `at`. Unknown escapes stay, for regular expressions.
Result<std::string> read_string(std::string_view text, size_t& at) {
  const size_t opened = at;
  std::string value;
  for (++at; at < text.size() && text[at] != text[opened]; ++at) {
    const size_t escape = text[at] == '\\' && at + 1 < text.size()
                              ? std::string_view("\\\"'nrt").find(text[at + 1])
                              : std::string_view::npos;
    if (escape == std::string_view::npos) {
      value.push_back(text[at]);
    } else {
      value.push_back(std::string_view("\\\"'\n\r\t")[escape]);
      ++at;
    }
  }
  if (at++ < text.size()) return value;
  return fail(Code::invalid, fmt::format("column {}: the string is never closed", opened + 1));
}

Result<std::vector<Token>> tokenize(std::string_view text) {
  std::vector<Token> tokens;
  for (size_t at = 0; (at = text.find_first_not_of(" \t\r\n", at)) != std::string_view::npos;) {
    const size_t start = at;
    if (text[at] == '"' || text[at] == '\'') {
      WEIR_LET(value, read_string(text, at));
      tokens.push_back({{std::move(value), true}, start + 1});
      continue;
    }
    const auto is_operator = [](char c) {
      return std::string_view("=!<>&|~").find(c) != std::string_view::npos;
    };
    const auto continues = is_word_character(text[at]) ? +is_word_character : +is_operator;
    if (continues(text[at++])) {
      while (at < text.size() && continues(text[at])) ++at;
    }
    tokens.push_back({{std::string(text.substr(start, at - start))}, start + 1});
  }
  tokens.push_back({{}, text.size() + 1});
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
    const bool found = !next().value.quoted && next().value.text == word;
    if (found) ++at_;
    return found;
  }

  [[nodiscard]] Failure at_column(const Error& error) const {
    return fail(error.within(fmt::format("column {}", next().column)));
  }

  [[nodiscard]] Failure unexpected(std::string_view wanted) const {
    const std::string found = at_ + 1 == tokens_.size() ? "the end" : quote(next().value.text);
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
      return std::any_of(parts.begin(), parts.end(),
                         [&](const Condition& one) { return one(event) == decisive; }) == decisive;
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
    const bool when_absent = !next().value.quoted && next().value.text == "!=";
    WEIR_LET(passes, test(subject));
    return [subject = subject, passes = passes, when_absent](const Event& event) {
      const auto value = subject.of(event);
      return value ? passes(*value) : when_absent;
    };
  }

  Result<Field> field() {
    if (accept("attributes")) {
      if (!accept("[") || !next().value.quoted) {
        return unexpected("attributes.NAME or attributes[\"NAME\"]");
      }
      const Field named = Field::attribute(tokens_[at_++].value.text);
      if (!accept("]")) return unexpected("']'");
      return named;
    }
    if (next().value.quoted || next().value.text.empty()) return unexpected("a field");
    auto named = Field::parse(next().value.text);
    if (!named) return at_column(named.error());
    ++at_;
    return named;
  }

  Result<ValueTest> test(const Field& subject) {
    if (accept("exists")) return [](const Value&) { return true; };
    if (accept("in")) return membership(subject);
    for (const std::string& name : comparison_names()) {
      if (accept(name)) return comparison(subject, name);
    }
    std::vector<std::string> known = comparison_names();
    known.insert(known.end(), {"in", "exists"});
    if (next().value.text.empty()) return unexpected("an operator");
    return at_column(
        {Code::invalid, fmt::format("unknown operator {}; {}", quote(next().value.text),
                                    suggest(next().value.text, known))});
  }

  Result<ValueTest> comparison(const Field& subject, std::string_view name) {
    const Literal& literal = next().value;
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
      return std::any_of(equals.begin(), equals.end(),
                         [&](const ValueTest& one) { return one(value); });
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

Condition condition_of(const Setting& options) {
  if (options["when"]) return parse_condition(options["when"].text).value();
  return [](const Event&) { return true; };
}

Option condition_option(std::string summary, bool required) {
  return {
      .name = "when",
      .summary = std::move(summary),
      .required = required,
      .check = [](std::string_view text) { return parse_condition(text).map([](const auto&) {}); }};
}

}  // namespace weir
