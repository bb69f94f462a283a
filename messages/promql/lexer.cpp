#include "messages/promql/lexer.hpp"

#include <cmath>
#include <cstdlib>

#include "messages/base/text.hpp"
#include "messages/codecs/text/escapes.hpp"
#include "messages/promql/wording.hpp"

namespace weir::promql {
namespace {

/// Reads what starts with a digit or a point. As in Go, "0x1f" is 31, and "017" is 15.
std::optional<double> number_in(std::string_view source) {
  std::string text = to_lower(source);
  const bool is_hexadecimal = text.starts_with("0x");
  const auto may_be_apart = [&](char c) {
    return is_hexadecimal ? is_alphanumeric(c) : is_digit(c);
  };
  for (size_t at = 1; at < text.size(); ++at) {
    if (text[at] == '_' && !(may_be_apart(text[at - 1]) && may_be_apart(text[at + 1]))) return {};
  }
  std::erase(text, '_');
  if (text[0] == '0') {
    const auto whole =
        is_hexadecimal ? parse_whole<int64_t>(text.substr(2), 16) : parse_whole<int64_t>(text, 8);
    if (whole) return static_cast<double>(*whole);
    if (is_hexadecimal) return {};
  }
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  return *end == '\0' && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

}  // namespace

Result<Millis> parse_duration(std::string_view text) {
  constexpr auto units = std::to_array<std::pair<std::string_view, Millis>>({{"y", 31'536'000'000},
                                                                             {"w", 604'800'000},
                                                                             {"d", 86'400'000},
                                                                             {"h", 3'600'000},
                                                                             {"m", 60'000},
                                                                             {"s", 1000},
                                                                             {"ms", 1}});
  if (text == "0") return 0;
  double total = 0;
  std::string_view rest = text;
  const auto take_while = [&rest](auto fits) {
    const std::string_view taken(rest.begin(), std::ranges::find_if_not(rest, fits));
    rest.remove_prefix(taken.size());
    return taken;
  };
  // Each unit comes at most once, and the larger ones first.
  for (const auto* unit = units.begin(); unit == units.begin() || !rest.empty(); ++unit) {
    const auto count = parse_count(take_while(is_digit));
    const std::string_view name = take_while(is_letter);
    unit = std::find_if(unit, units.end(), [&](const auto& one) { return one.first == name; });
    if (!count || unit == units.end())
      return fail(Code::invalid, "not a valid duration string: {}", in_quotes(text));
    total += static_cast<double>(*count) * static_cast<double>(unit->second);
  }
  if (total > longest_seconds * 1000) return fail(Code::invalid, "duration out of range");
  return static_cast<Millis>(total);
}

Lexer::Lexer(std::string_view text) : rest_(text) {
  if (text.size() > most_query_bytes)
    reject(place_, "the query is longer than " + format_size(most_query_bytes));
  advance();
}

Token Lexer::take() {
  Token taken = std::move(next_);
  advance();
  return taken;
}

bool Lexer::is_at(std::string_view text) const {
  return next_.kind != Token::Kind::string && next_.text == text;
}

bool Lexer::accept(std::string_view text) {
  if (!is_at(text)) return false;
  advance();
  return true;
}

void Lexer::expect(std::string_view text, std::string_view context) {
  if (!accept(text)) unexpected(context, in_quotes(text));
}

void Lexer::unexpected(std::string_view context, std::string_view expected) const {
  using Kind = Token::Kind;
  if (next_.kind == Kind::end && open_parentheses_ > 0 && names_have_colons_)
    reject(next_.place, "unclosed left parenthesis");
  constexpr std::array kinds{"end of input", "identifier ", "number ", "duration ", "string ", ""};
  std::string message = std::string("unexpected ") + kinds[static_cast<size_t>(next_.kind)];
  if (next_.kind != Kind::end) message += in_quotes(next_.source);
  if (!context.empty()) message += fmt::format(" in {}", context);
  if (!expected.empty()) message += fmt::format(", expected {}", expected);
  reject(next_.place, message);
}

void Lexer::skip(size_t bytes) {
  for (const char c : rest_.substr(0, bytes))
    place_ = c == '\n' ? Place{place_.line + 1, 1} : Place{place_.line, place_.column + 1};
  rest_.remove_prefix(std::min(bytes, rest_.size()));
}

void Lexer::advance() {
  skip(rest_.find_first_not_of(" \t\r\n"));
  while (rest_.starts_with('#')) {
    skip(rest_.find_first_of("\r\n"));
    skip(rest_.find_first_not_of(" \t\r\n"));
  }
  next_ = {.place = place_};
  if (rest_.empty()) return;
  const char first = rest_[0];
  size_t size = 0;
  if (is_digit(first) || (first == '.' && rest_.size() > 1 && is_digit(rest_[1]))) {
    size = read_number();
  } else if (first == '"' || first == '\'' || first == '`') {
    size = read_string();
  } else {
    size = read_word();
  }
  if (size == 0) size = read_symbol();
  next_.source = rest_.substr(0, size);
  skip(size);
}

size_t Lexer::read_number() {
  const bool is_hexadecimal = rest_.starts_with("0x") || rest_.starts_with("0X");
  size_t size = 1;
  for (; size < rest_.size(); ++size) {
    const char c = rest_[size];
    const bool is_exponents_sign =
        (c == '+' || c == '-') && to_lower(rest_[size - 1]) == 'e' && !is_hexadecimal;
    if (!is_alphanumeric(c) && c != '_' && c != '.' && !is_exponents_sign) break;
  }
  const std::string_view source = rest_.substr(0, size);
  if (const auto number = number_in(source)) {
    next_.kind = Token::Kind::number;
    next_.number = *number;
  } else if (const auto span = parse_duration(source)) {
    next_.kind = Token::Kind::duration;
    next_.number = static_cast<double>(*span) / 1000;
  } else {
    reject(place_, "bad number or duration syntax: " + in_quotes(source));
  }
  return size;
}

size_t Lexer::read_string() {
  next_.kind = Token::Kind::string;
  const char mark = rest_[0];
  const bool is_raw = mark == '`';
  for (size_t at = 1; at < rest_.size() && (is_raw || rest_[at] != '\n');) {
    if (rest_[at] == mark) return at + 1;
    if (rest_[at] == '\\' && !is_raw) {
      const size_t size = put_go_escape(next_.text, rest_.substr(at + 1), mark, true);
      if (size == 0) reject(place_, "unknown escape sequence " + quote(rest_.substr(at, 2)));
      at += 1 + size;
    } else {
      const size_t size = utf8_character_size(rest_.substr(at));
      if (size == 0) reject(place_, "invalid UTF-8 rune");
      next_.text += rest_.substr(at, size);
      at += size;
    }
  }
  reject(place_, is_raw ? "unterminated raw string" : "unterminated quoted string");
}

size_t Lexer::read_word() {
  const std::string_view word(rest_.begin(), std::ranges::find_if_not(rest_, [this](char c) {
                                return is_alphanumeric(c) || c == '_' ||
                                       (c == ':' && names_have_colons_);
                              }));
  next_.kind = Token::Kind::word;
  next_.text = to_lower(word);
  return word.size();
}

size_t Lexer::read_symbol() {
  constexpr auto pairs =
      std::to_array<std::string_view>({"==", "!=", "<=", ">=", "</", ">/", "=~", "!~"});
  const char first = rest_[0];
  const size_t size = contains(pairs, rest_.substr(0, 2)) ? 2 : 1;
  if (size == 1 && !contains(std::string_view("+-*/%^<>=,:@(){}[]"), first)) {
    const size_t bytes = std::max<size_t>(utf8_character_size(rest_), 1);
    reject(place_, "unexpected character: " + quote(rest_.substr(0, bytes)));
  }
  if (first == '(') ++open_parentheses_;
  if (first == ')' && open_parentheses_-- == 0) reject(place_, "unexpected right parenthesis ')'");
  if (first == '{' || first == '[') names_have_colons_ = false;
  if (first == '}' || first == ']') names_have_colons_ = true;
  next_.kind = Token::Kind::symbol;
  next_.text = rest_.substr(0, size);
  return size;
}

}  // namespace weir::promql
