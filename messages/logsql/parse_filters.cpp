#include <cmath>

#include "messages/base/lookup.hpp"
#include "messages/logsql/parser.hpp"
#include "messages/logsql/plan.hpp"
#include "messages/logsql/regex.hpp"
#include "messages/logsql/values.hpp"
#include "messages/logsql/vocabulary.hpp"
#include "messages/logsql/words.hpp"

namespace weir::logsql {
namespace {

using Kind = Filter::Kind;

Filter leaf(Kind kind, const std::string& field, std::string text, std::string_view spelling) {
  const bool is_message = field.empty() || field == message_field;
  Filter filter{.kind = kind, .field = is_message ? std::string(message_field) : field};
  kind == Kind::exact ? filter.values.push_back(std::move(text))
                      : void(filter.text = std::move(text));
  filter.spelling = (is_message ? "" : spelled_pattern(field) + ':') += spelling;
  return filter;
}

Filter negated(Filter filter) {
  if (filter.kind == Kind::negation) return std::move(filter.parts[0]);
  Filter negation{.kind = Kind::negation};
  negation.parts.push_back(std::move(filter));
  return negation;
}

Filter only_or_all(Filter filter) {
  return filter.parts.size() == 1 ? std::move(filter.parts[0]) : std::move(filter);
}

/// A lone '*' is every row, also one without a message.
Filter any_value(const std::string& field) {
  return field.empty() ? Filter() : leaf(Kind::prefix, field, "", "*");
}

Filter equal_to(const std::string& field, const std::string& text, bool is_start) {
  return leaf(is_start ? Kind::starts : Kind::exact, field, text,
              '=' + spelled(text) + (is_start ? "*" : ""));
}

std::string as_regex(const std::vector<std::string>& values) {
  std::string pattern;
  for (const std::string& value : values) {
    if (&value != values.data()) pattern += '|';
    pattern += regex_for(value);
  }
  return pattern;
}

std::optional<double> bound_of(std::string_view text) {
  const double number = quantity_of(text);
  return !std::isnan(number) || to_lower(text) == "nan" ? std::optional(number) : std::nullopt;
}

double just_past(double bound, double toward) {
  return std::isinf(bound) ? bound : std::nextafter(bound, toward);
}

}  // namespace

Filter Parser::any_of(const std::string& field) {
  Filter any{.kind = Kind::any};
  do {
    any.parts.push_back(all_of(field));
  } while (lexer_.take("or"));
  return only_or_all(std::move(any));
}

Filter Parser::all_of(const std::string& field) {
  Filter all;
  do {
    all.parts.push_back(term(field));
  } while (lexer_.take("and") || !(lexer_.is("or") || lexer_.is_at_end()));
  return only_or_all(std::move(all));
}

Filter Parser::term(const std::string& field) {
  const Nested nested(*this);
  terms_ += field.size() / 128;  // Each term has its own copy of the name.
  count_term();
  if (lexer_.is_at_end()) lexer_.refuse_expecting("a filter, or * for all rows");
  const std::string before = to_lower(lexer_.previous());
  const bool may_touch = contains(Keywords{"", "|", ":", "(", "!", "-"}, before) ||
                         (lexer_.is("(") && contains(Keywords{"not", "and", "or"}, before));
  if (lexer_.is_attached() && !may_touch) {
    lexer_.refuse(
        lexer_.is({"=", "!=", ">", "<", "~", "!~", "=~"})
            ? fmt::format("put ':' between a field and {}", quote(lexer_.token()))
            : fmt::format("put the text in quotes, or a blank before {}", quote(lexer_.token())));
  }
  if (lexer_.take("not") || lexer_.take("!") || lexer_.take("-")) return negated(term(field));
  if (!lexer_.take("(")) return test(field);
  Filter inner = any_of(field);
  lexer_.expect(")");
  return inner;
}

Filter Parser::test(const std::string& field) {
  if (lexer_.is("{")) {
    if (!field.empty()) lexer_.refuse("only _stream takes a selector; put other braces in quotes");
    return selector();
  }
  if (lexer_.take("*")) return star(field);
  if (lexer_.is({">", "<"})) return comparison(field);
  if (lexer_.is({"=", "!=", "~", "!~"})) return equality(field);
  if (lexer_.is("=~")) lexer_.refuse("outside of braces, a regular expression follows a plain '~'");
  if (!lexer_.is_word()) return phrase_or_field(field);
  const Lexer next = lexer_.ahead();
  if (lexer_.is("range") && next.is({"(", "["})) return range(field);
  if (next.is("(") && lexer_.is(vocabulary::filters)) return function(field);
  if (next.is("(") && (next.is_attached() || lexer_.is(vocabulary::other_filters)))
    refuse_name("filter", vocabulary::filters, vocabulary::other_filters);
  return phrase_or_field(field);
}

Filter Parser::phrase_or_field(const std::string& field) {
  std::string text = lexer_.text("a filter", field.empty() ? ":" : "");
  const bool is_prefix = lexer_.take_attached("*");
  if (!field.empty() || !lexer_.take(":")) {
    if (is_prefix && text.empty()) return any_value(field);
    const std::string spelling = spelled(text) + (is_prefix ? "*" : "");
    return leaf(is_prefix ? Kind::prefix : Kind::phrase, field, std::move(text), spelling);
  }
  if (is_prefix) return term(text + '*');
  if (text == time_field) return time_filter();
  if (text == stream_field && lexer_.is("{")) return selector();
  return term(text.empty() ? std::string(message_field) : text);
}

Filter Parser::star(const std::string& field) {
  if (field.empty() && lexer_.take(":")) return term("*");
  if (!lexer_.is_attached() || lexer_.is_at_end()) return any_value(field);
  const std::string text = lexer_.text("a text between two '*'");
  if (!lexer_.take_attached("*")) lexer_.refuse_expecting("a second '*', as in *part*");
  return leaf(Kind::substring, field, text, '*' + spelled(text) + '*');
}

Filter Parser::function(const std::string& field) {
  if (lexer_.take("in")) return listed(field);
  const Lexer name = lexer_;
  lexer_.next();
  lexer_.expect("(");
  Filter filter;
  if (name.is("re")) {
    filter = regex(field);
  } else {
    const std::string text = lexer_.is("*") ? "" : lexer_.text("a text");
    const bool is_prefix = lexer_.take("*");
    const std::string written = text.empty() && is_prefix ? "" : spelled(text);
    filter = name.is("exact") ? equal_to(field, text, is_prefix)
                              : leaf(is_prefix ? Kind::prefix : Kind::phrase, field, folded(text),
                                     "i(" + written + (is_prefix ? "*)" : ")"));
    filter.any_case = name.is("i");
  }
  lexer_.expect(")");
  return filter;
}

Filter Parser::listed(const std::string& field) {
  std::vector<std::string> values;
  bool is_any = false;
  // Whatever else is wrong with the list, a pipe in it tells what was meant.
  const Lexer start = lexer_;
  for (Lexer at = lexer_.ahead(); !at.is({")", ""}); at.next()) {
    if (at.is({"|", "("})) start.refuse("Weir does not support a subquery in 'in'");
  }
  list([&] { lexer_.take("*") ? void(is_any = true) : values.push_back(lexer_.text("a value")); });
  if (is_any) return {};
  const auto spellings = map_each(values, [](const std::string& it) { return spelled(it); });
  Filter filter = leaf(Kind::exact, field, "", "in(" + join(spellings, ",") + ')');
  filter.values = std::move(values);
  return filter;
}

Filter Parser::regex(const std::string& field, bool is_whole) {
  const Lexer at = lexer_;
  const std::string text = lexer_.text("a regular expression");
  if (++regexes_ > most_regexes)
    at.refuse(fmt::format("a query can have {} regular expressions", most_regexes));
  const std::string pattern = is_whole ? "^(?:" + text + ")$" : text;
  auto compiled = compile_regex(text);
  if (compiled->ok() && is_whole) compiled = compile_regex(pattern);
  if (!compiled->ok())
    at.refuse("bad regular expression: " + printable(shortened(compiled->error(), 200)));
  if ((regex_instructions_ += compiled->ProgramSize()) > most_regex_instructions)
    at.refuse("the query's regular expressions are too large");
  if (is_whole) return leaf(Kind::regex, field, pattern, logsql::quoted(text));
  if (text.empty() || text == ".*") return {};
  return text == ".+" ? any_value(field) : leaf(Kind::regex, field, text, '~' + spelled(text));
}

Filter Parser::equality(const std::string& field) {
  const Lexer sign = lexer_;
  lexer_.next();
  if (field.empty() && !lexer_.is_attached())
    sign.refuse(fmt::format("put ':' between a field and {}", quote(sign.token())));
  Filter filter;
  if (sign.is({"~", "!~"})) {
    filter = regex(field);
  } else {
    const std::string text = lexer_.text("a value");
    filter = equal_to(field, text, lexer_.take_attached("*"));
  }
  return sign.is({"!=", "!~"}) ? negated(std::move(filter)) : std::move(filter);
}

Filter Parser::comparison(const std::string& field) {
  const Lexer at = lexer_;
  const bool is_above = lexer_.is(">");
  lexer_.next();
  const bool is_included = lexer_.take_attached("=");
  const std::string sign = std::string(at.token()) + (is_included ? "=" : "");
  if (field.empty() && !lexer_.is_attached())
    at.refuse(fmt::format("put ':' between a field and {}", quote(sign)));
  const std::string text = lexer_.text("a value");
  const auto bound = bound_of(text);
  if (!bound) {
    // The first text after another is that one and a zero byte.
    return leaf(is_above ? Kind::text_from : Kind::text_below, field,
                is_above == is_included ? text : text + '\0',
                sign + (looks_numeric(text) ? logsql::quoted(text) : spelled(text)));
  }
  Filter filter = leaf(Kind::range, field, "", sign + text);
  const double far = is_above ? INFINITY : -INFINITY;
  const double near = is_included ? *bound : just_past(*bound, far);
  filter.min = is_above ? near : far;
  filter.max = is_above ? far : near;
  return filter;
}

Filter Parser::range(const std::string& field) {
  lexer_.next();
  Filter filter = leaf(Kind::range, field, "", "range" + std::string(lexer_.token()));
  const bool has_min = lexer_.is("[");
  lexer_.next();
  filter.min = value("a number", bound_of, &filter.spelling);
  if (!has_min) filter.min = just_past(filter.min, INFINITY);
  lexer_.expect(",");
  filter.max = value("a number", bound_of, &(filter.spelling += ", "));
  if (!lexer_.is({")", "]"})) lexer_.refuse_expecting("')' or ']'");
  if (lexer_.is(")")) filter.max = just_past(filter.max, -INFINITY);
  filter.spelling += lexer_.token();
  lexer_.next();
  return filter;
}

Filter Parser::selector() {
  lexer_.expect("{");
  Filter any{.kind = Kind::any};
  std::vector<std::string> choices;
  do {
    Filter& all = any.parts.emplace_back();
    while (!lexer_.is("}") || lexer_.previous() == "or") {
      all.parts.push_back(label_test());
      if (!lexer_.take(",")) break;
    }
    choices.push_back(join(map_each(all.parts, &Filter::spelling), ","));
  } while (lexer_.take("or"));
  lexer_.expect("}");
  Filter filter{.spelling = '{' + join(choices, " or ") + '}'};
  if (filter.spelling == "{}") return filter;
  filter.parts.push_back(only_or_all(std::move(any)));
  // A pipe may have taken a row's stream away, and then not even `!=` passes it.
  filter.parts.push_back(leaf(Kind::starts, std::string(stream_field), "{", ""));
  return filter;
}

Filter Parser::label_test() {
  count_term();
  const std::string label = lexer_.text("a label's name");
  const Lexer sign = lexer_;
  if (!sign.is({"=", "!=", "=~", "!~", "in", "not_in"}))
    lexer_.refuse_expecting("=, !=, =~, !~, in or not_in");
  lexer_.next();
  Filter filter;
  if (sign.is_word()) {
    filter = listed("");
    filter.spelling = logsql::quoted(filter.kind == Kind::all ? ".*" : as_regex(filter.values));
  } else if (sign.is({"=~", "!~"})) {
    filter = regex("", true);
  } else {
    const std::string text = lexer_.text("a value");
    filter = leaf(Kind::exact, "", text, logsql::quoted(text));
  }
  const std::string_view written = sign.is("in") ? "=~" : sign.is("not_in") ? "!~" : sign.token();
  std::string spelling = (spelled(label) += written) + filter.spelling;
  filter.field = stream_field;
  filter.label = label;
  if (sign.is({"!=", "!~", "not_in"})) filter = negated(std::move(filter));
  filter.spelling = std::move(spelling);
  return filter;
}

Filter Parser::time_filter() {
  if (lexer_.is({"day_range", "week_range"}))
    refuse_name("filter", {}, {"day_range", "week_range"});
  Filter filter = leaf(Kind::time, std::string(time_field), "", "");
  if (lexer_.is("offset")) {
    filter.end = shifted(now_, Duration(1));
  } else {
    time_bounds(filter);
    if (lexer_.is("offset")) filter.spelling += ' ';
  }
  if (lexer_.take("offset")) {
    const Duration offset = value("a duration", duration_of, &(filter.spelling += "offset "));
    filter.start = shifted(filter.start, -offset);
    filter.end = shifted(filter.end, -offset);
  }
  return filter;
}

void Parser::time_bounds(Filter& filter) {
  constexpr Duration tick(1);
  std::string& spelling = filter.spelling;
  const auto take = [&](std::string_view sign) {
    return lexer_.take(sign) && !(spelling += sign).empty();
  };
  const auto period = [&](std::string_view text) {
    const auto first = moment_of(text, now_);
    return first ? std::optional(std::pair(*first, end_of_moment(text, *first))) : std::nullopt;
  };
  if (const bool has_start = take("["); has_start || take("(")) {
    filter.start = shifted(value("a time", period, &spelling).first, has_start ? 0s : tick);
    lexer_.expect(",");
    const auto [first, end] = value("a time", period, &(spelling += ','));
    if (!lexer_.is({")", "]"})) lexer_.refuse_expecting("')' or ']'");
    filter.end = take("]") ? end : (take(")"), first);
    return;
  }
  const int side = take(">") ? 1 : take("<") ? -1 : 0;
  const bool is_included = take("=") || side == 0;
  Lexer at = lexer_;
  if (const std::string text = at.text("a time or a duration");
      const auto span = duration_of(text)) {
    spelling += lexer_.text("");
    // It is an age: more is earlier.
    const Timestamp then = shifted(now_, -std::chrono::abs(*span));
    filter.end = side > 0 ? shifted(then, is_included ? tick : 0s) : now_;
    if (side <= 0) filter.start = shifted(then, is_included ? 0s : tick);
    return;
  }
  if (lexer_.token().size() < 4 && !lexer_.is("now"))
    lexer_.refuse_expecting("a time, or a duration with its unit");
  const auto [first, end] = value("a time or a duration", period, &spelling);
  if (side >= 0) filter.start = shifted(first, is_included ? 0s : tick);
  if (side <= 0) filter.end = is_included ? end : first;
}

Filter Parser::condition() {
  if (!lexer_.take("if")) return {};
  lexer_.expect("(");
  Filter filter = lexer_.is(")") ? Filter() : any_of("");
  lexer_.expect(")");
  return filter;
}

}  // namespace weir::logsql
