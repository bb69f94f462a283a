#include <cctz/time_zone.h>

#include <array>
#include <cmath>
#include <map>
#include <span>

#include "actors/transform/expression/term.hpp"
#include "actors/transform/pattern.hpp"
#include "actors/transform/time_reader.hpp"
#include "messages/base/lookup.hpp"
#include "messages/base/text.hpp"
#include "messages/base/units.hpp"

namespace weir::expression {
namespace {

constexpr size_t most_arguments = 16;

/// They have the types that the function asks for, and none is missing.
using Arguments = std::span<const Value>;
using Body = std::function<Outcome(Scope&, Arguments)>;

struct Function {
  /// A letter for each parameter: `t`ext, `n`umber, `m`oment, or a `l`iteral text. Those
  /// after a `|` can be left out.
  std::string_view parameters;
  Type result;
  std::function<Result<Body>(const Terms&)> prepare;
};

auto plain(Body body) {
  return [body = std::move(body)](const Terms&) { return Result<Body>(body); };
}

std::string_view text(const Value& value) { return std::get<std::string_view>(value); }

double real(const Value& number) {
  const auto* whole = std::get_if<int64_t>(&number);
  return whole != nullptr ? static_cast<double>(*whole) : std::get<double>(number);
}

template <double (*round)(double)>
Outcome to_whole(Scope& /*scope*/, Arguments given) {
  if (std::holds_alternative<int64_t>(given[0])) return given[0];
  const double whole = round(real(given[0]));
  return std::fabs(whole) < 9e18 ? Outcome(static_cast<int64_t>(whole)) : std::nullopt;
}

Outcome rounded(Scope& scope, Arguments given) {
  if (given.size() == 1) return to_whole<std::round>(scope, given);
  const double scale = std::pow(10, std::trunc(real(given[1])));
  const double number = std::round(real(given[0]) * scale) / scale;
  return std::isfinite(number) ? Value(number) : given[0];
}

Outcome to_flag(Scope& /*scope*/, Arguments given) {
  const std::string word = to_lower(trim(text(given[0])));
  if (contains(std::array{"true", "yes", "on", "1"}, word)) return true;
  return contains(std::array{"false", "no", "off", "0"}, word) ? Outcome(false) : std::nullopt;
}

/// A byte that is not UTF-8 counts as a character.
std::string_view after_characters(std::string_view rest, double count) {
  for (; count >= 1 && !rest.empty(); --count)
    rest.remove_prefix(std::max<size_t>(utf8_character_size(rest), 1));
  return rest;
}

int64_t length_of(std::string_view rest) {
  int64_t length = 0;
  for (; !rest.empty(); ++length) rest = after_characters(rest, 1);
  return length;
}

Outcome substring(Scope& /*scope*/, Arguments given) {
  const double first = real(given[1]);
  const std::string_view rest = after_characters(
      text(given[0]), first < 0 ? first + static_cast<double>(length_of(text(given[0]))) : first);
  return given.size() == 2
             ? rest
             : rest.substr(0, rest.size() - after_characters(rest, real(given[2])).size());
}

Outcome part_of(Scope& /*scope*/, Arguments given) {
  const std::string_view separator = text(given[1]);
  if (separator.empty()) return std::nullopt;
  std::vector<std::string_view> parts;
  for (std::string_view rest = text(given[0]);;
       rest.remove_prefix(parts.back().size() + separator.size())) {
    if (parts.emplace_back(rest.substr(0, rest.find(separator))).size() == rest.size()) break;
  }
  const auto count = static_cast<double>(parts.size());
  const double index = real(given[2]) + (real(given[2]) < 0 ? count : 0);
  return index >= 0 && index < count ? Outcome(parts[static_cast<size_t>(index)]) : std::nullopt;
}

template <bool upper>
Outcome in_case(Scope& scope, Arguments given) {
  std::string changed = to_lower(text(given[0]));
  for (char& c : changed) c = upper && is_letter(c) ? static_cast<char>(c - 'a' + 'A') : c;
  return scope.keep(std::move(changed));
}

Outcome joined(Scope& scope, Arguments given) {
  std::string all;
  for (const Value& part : given) all += text(part);
  return scope.keep(std::move(all));
}

Result<Body> prepare_extract(const Terms& terms) {
  WEIR_TRY(check_pattern(terms[1].literal.value()));
  return [pattern = Pattern(terms[1].literal.value(), false)](Scope& scope, Arguments given) {
    Outcome found;
    pattern.for_each_match(text(given[0]),
                           std::min(pattern.expression().NumberOfCapturingGroups(), 1),
                           [&](Pattern::Groups groups) {
                             if (groups.back().data() != nullptr)
                               found = scope.keep(std::string(groups.back()));
                             return false;
                           });
    return found;
  };
}

Result<Body> prepare_replace(const Terms& terms) {
  WEIR_TRY(check_pattern(terms[1].literal.value()));
  return [pattern = Pattern(terms[1].literal.value(), false)](Scope& scope, Arguments given) {
    const std::string_view whole = text(given[0]);
    std::string changed;
    const char* copied = whole.data();
    pattern.for_each_match(whole, 0, [&](Pattern::Groups groups) {
      changed.append(copied, groups[0].data()).append(text(given[2]));
      copied = groups[0].data() + groups[0].size();
      return true;
    });
    return Outcome(scope.keep(std::move(changed.append(copied, whole.data() + whole.size()))));
  };
}

Result<std::string> zone_in(const Terms& terms) {
  std::string zone = terms.size() > 2 ? terms[2].literal.value() : "UTC";
  WEIR_TRY(TimeReader::zone_option().check(zone));
  return zone;
}

Result<Body> prepare_parse_time(const Terms& terms) {
  WEIR_LET(zone, zone_in(terms));
  std::vector<std::string> formats;
  if (terms.size() > 1 && !terms[1].literal.value().empty())
    formats.push_back(terms[1].literal.value());
  for (const std::string& format : formats) WEIR_TRY(compile_time_format(format));
  return [reader = TimeReader(zone, formats)](Scope& scope, Arguments given) mutable {
    const auto time = reader.read(text(given[0]), scope.event.time);
    return time ? Outcome(to_nanoseconds(*time)) : std::nullopt;
  };
}

Result<Body> prepare_format_time(const Terms& terms) {
  WEIR_LET(name, zone_in(terms));
  return [zone = zone_named(name).value(), format = terms[1].literal.value()](Scope& scope,
                                                                              Arguments given) {
    return Outcome(
        scope.keep(cctz::format(format, from_nanoseconds(std::get<int64_t>(given[0])), zone)));
  };
}

const std::map<std::string, Function>& functions() {
  using enum Type;
  const auto first = [](Scope&, Arguments given) { return Outcome(given[0]); };
  static const std::map<std::string, Function> all{
      {"number", {"n", number, plain(first)}},
      {"integer", {"n", number, plain(to_whole<std::trunc>)}},
      {"text", {"t", Type::text, plain(first)}},
      {"flag", {"t", flag, plain(to_flag)}},
      {"round", {"n|n", number, plain(rounded)}},
      {"floor", {"n", number, plain(to_whole<std::floor>)}},
      {"min", {"nn", number, plain([](Scope&, Arguments given) {
                 return std::ranges::min(given, {}, real);
               })}},
      {"max", {"nn", number, plain([](Scope&, Arguments given) {
                 return std::ranges::max(given, {}, real);
               })}},
      {"lower", {"t", Type::text, plain(in_case<false>)}},
      {"upper", {"t", Type::text, plain(in_case<true>)}},
      {"trim", {"t", Type::text, plain([](Scope&, Arguments given) {
                  return trim(expression::text(given[0]));
                })}},
      {"length", {"t", number, plain([](Scope&, Arguments given) {
                    return length_of(expression::text(given[0]));
                  })}},
      {"substring", {"tn|n", Type::text, plain(substring)}},
      {"split", {"ttn", Type::text, plain(part_of)}},
      {"concat", {"tt|tttttttttttttt", Type::text, plain(joined)}},
      {"extract", {"tl", Type::text, prepare_extract}},
      {"replace", {"tlt", Type::text, prepare_replace}},
      {"parse_time", {"t|ll", time, prepare_parse_time}},
      {"format_time", {"ml|l", Type::text, prepare_format_time}},
      {"unix_time",
       {"m", number, plain([](Scope&, Arguments given) { return real(given[0]) / 1e9; })}},
  };
  return all;
}

Result<> check_argument(char parameter, const Term& given) {
  if (parameter == 'l' && (!given.literal || given.type != Type::text))
    return fail(Code::invalid, "a text in quotes");
  if (parameter == 'm' && given.type != Type::time)
    return fail(Code::invalid, "a time, such as time or parse_time(...)");
  if (parameter == 'n' && (given.type == Type::time || given.type == Type::flag ||
                           (given.literal && !parse_number(*given.literal))))
    return fail(Code::invalid, "a number");
  return {};
}

Result<Term> choice(const Terms& given) {
  if (given.size() != 3 || given[0].type != Type::flag)
    return fail(Code::invalid, "if takes a condition and two values");
  const bool is_alike = given[1].type == given[2].type;
  return Term{is_alike ? given[1].type : Type::any,
              [test = given[0].of, one = (is_alike ? given[1] : shown(given[1])).of,
               other = (is_alike ? given[2] : shown(given[2])).of](Scope& scope) {
                return test(scope) == Value(true) ? one(scope) : other(scope);
              }};
}

}  // namespace

Result<Term> call(const std::string& name, const Terms& arguments) {
  if (name == "if") return choice(arguments);
  const auto found = functions().find(name);
  if (found == functions().end())
    return fail(Code::invalid, no_such("function", name, keys_of(functions())).message);
  std::string parameters(found->second.parameters);
  const size_t least = std::min(parameters.find('|'), parameters.size());
  std::erase(parameters, '|');
  if (arguments.size() < least || arguments.size() > parameters.size()) {
    return fail(Code::invalid, "{} takes {}{} argument{}", name, least,
                least == parameters.size() ? "" : fmt::format(" to {}", parameters.size()),
                parameters.size() == 1 ? "" : "s");
  }
  Terms terms;
  for (const Term& given : arguments) {
    const char parameter = parameters[terms.size()];
    if (const auto fit = check_argument(parameter, given); !fit)
      return fail(Code::invalid, "argument {} of {} must be {}", terms.size() + 1, name,
                  fit.error().message);
    terms.push_back(parameter == 'm' ? given : shown(given));
  }
  WEIR_LET(body, found->second.prepare(terms));
  return Term{found->second.result, [parameters, terms, body = body](Scope& scope) -> Outcome {
                std::array<Value, most_arguments> values;
                for (size_t i = 0; i < terms.size(); ++i) {
                  const Outcome given = terms[i].of(scope);
                  const Outcome value = parameters[i] == 'n' ? number_in(given) : given;
                  if (!value) return std::nullopt;
                  values.at(i) = parameters[i] == 't' ? scope.text_of(*value) : *value;
                }
                return body(scope, {values.data(), terms.size()});
              }};
}

}  // namespace weir::expression
