#include "actors/apm/clickhouse/filter_sql.hpp"

#include <fmt/core.h>

#include <cmath>
#include <map>

#include "actors/apm/clickhouse/session.hpp"
#include "messages/base/lookup.hpp"
#include "messages/codecs/text/binary_text.hpp"
#include "messages/codecs/text/utf8.hpp"
#include "messages/logsql/regex.hpp"
#include "messages/logsql/words.hpp"

namespace weir::apm {
namespace {

using logsql::Filter;

/// A filter past these is left in doubt. ClickHouse parses 256KiB, and about 100 levels.
constexpr size_t most_filter_bytes = 40 * kib;
constexpr int most_filter_depth = 12;

std::string joined_sql(std::vector<std::string> conditions, const char* word, const char* neutral,
                       const char* decisive) {
  if (contains(conditions, decisive)) return decisive;
  std::erase(conditions, neutral);
  if (conditions.size() > 1) return '(' + join(conditions, word) + ')';
  return conditions.empty() ? neutral : conditions.front();
}

Verdict exactly(const std::string& passes) { return {passes, passes}; }

/// `verdict`, for the rows that are not `unclear`.
Verdict unless(const std::string& unclear, const Verdict& verdict) {
  return {any_sql({unclear, verdict.maybe}), all_sql({not_sql(unclear), verdict.surely})};
}

std::string has_sql(const std::string& value, std::string_view text) {
  return text.empty() ? always : fmt::format("(position({}, {}) > 0)", value, literal(text));
}

std::string match_sql(const std::string& value, const std::string& pattern) {
  // ClickHouse first looks for a text that it takes from the pattern, and 18 takes wrong ones, as
  // "61bc" from "\x61bc". It takes none if there is a choice, such as this one that never matches.
  return fmt::format("match({}, {})", value, literal("\\b\\B|(?s)" + pattern));
}

/// By a folded character, the others that fold to it.
const std::map<std::string, std::string, std::less<>>& other_cases() {
  static const auto table = [] {
    std::map<std::string, std::string, std::less<>> others;
    // No later plane has letter case.
    for (uint32_t code = 0; code < 0x20000; ++code) {
      std::string character;
      put_character(character, code);
      if (const std::string lower = logsql::folded(character); lower != character)
        others[lower] += character;
    }
    return others;
  }();
  return table;
}

/// Valid UTF-8 as a pattern that does not depend on which Unicode the server knows.
std::string pattern_of(std::string_view text, bool any_case) {
  if (!any_case) return RE2::QuoteMeta({text.data(), text.size()});
  std::string pattern;
  for (size_t size = 0; !text.empty(); text.remove_prefix(size)) {
    const std::string_view character = text.substr(0, size = utf8_character_size(text));
    const auto others = other_cases().find(character);
    pattern += others == other_cases().end() ? pattern_of(character, false)
                                             : '[' + others->first + others->second + ']';
  }
  return pattern;
}

/// In doubt if a byte beside the text is not ASCII.
Verdict words_verdict(const Filter& filter, const std::string& value) {
  const std::string& text = filter.text;
  const bool is_phrase = filter.kind == Filter::Kind::phrase;
  if (text.empty()) return exactly(fmt::format("{}({})", is_phrase ? "empty" : "notEmpty", value));
  const std::string has = filter.any_case ? always : has_sql(value, text);
  if (!is_utf8(text)) return {has, never};
  std::string loose = pattern_of(text, filter.any_case);
  std::string strict = loose;
  const std::string gap = R"([^\w\x80-\x{10ffff}])";
  // "\b" knows only ASCII, and in any case an 'i' or a 'k' may stand for a letter that is not.
  const auto edge = [&](char byte) {
    return !filter.any_case && is_alphanumeric(byte) ? "\\b" : "";
  };
  if (logsql::starts_with_word_character(text)) {
    loose.insert(0, edge(text.front()));
    strict.insert(0, "(?:^|" + gap + ')');
  }
  if (is_phrase && logsql::ends_with_word_character(text)) {
    loose += edge(text.back());
    strict += "(?:$|" + gap + ')';
  }
  return {all_sql({has, match_sql(value, loose)}), all_sql({has, match_sql(value, strict)})};
}

Verdict regex_verdict(const std::string& pattern, const std::string& value) {
  const logsql::Literals literals(pattern);
  std::vector<std::string> required;
  for (const auto& choice : literals.any_case ? decltype(literals.required)() : literals.required)
    required.push_back(any_sql(map_each(choice, std::bind_front(has_sql, value))));
  // An older RE2 refuses named groups and some scripts, and folds fewer letters.
  const auto has = [&](std::string_view text) { return pattern.find(text) != std::string::npos; };
  if (has("\\p") || has("\\P") || has("(?<") || has({"\0", 1})) return {all_sql(required), never};
  Verdict verdict = exactly(all_sql({all_sql(required), match_sql(value, pattern)}));
  if (!literals.any_case && !has("(?i")) return verdict;
  return unless(not_sql(match_sql(value, R"(^[\x00-\x7f]*$)")), verdict);
}

/// In doubt for what is no plain number, such as "5ms", and for a fraction right at a bound, since
/// ClickHouse does not read those to the last bit.
Verdict range_verdict(const Filter& filter, const std::string& value) {
  if (!(filter.min <= filter.max)) return exactly(never);
  const std::string number = fmt::format("toFloat64OrZero({})", value);
  const std::string whole = R"(^-?(?:0|[1-9]\d{0,14}))";
  std::vector<std::string> passes{match_sql(value, "^[-+.0-9iI]")};
  std::vector<std::string> is_far{match_sql(value, whole + R"(\.\d{1,9}$)")};
  for (const auto& [bound, sign] : {std::pair(filter.min, ">="), std::pair(filter.max, "<=")}) {
    // No number that SQL decides is outside of these, and a tiny bound might be read as 0.
    double plain = std::clamp(bound, -1e16, 1e16);
    if (plain != 0 && std::abs(plain) < 1e-12) plain = std::copysign(1e-12, plain);
    passes.push_back(fmt::format("({} {} {:.17e})", number, sign, plain));
    is_far.push_back(
        fmt::format("(abs({} - ({:.17e})) > {:e})", number, plain, std::abs(plain) / 1e12));
  }
  const std::string is_clear = any_sql({match_sql(value, whole + '$'), all_sql(is_far)});
  return unless(all_sql({passes.front(), not_sql(is_clear)}), exactly(all_sql(passes)));
}

Verdict value_verdict(const Filter& filter, const std::string& value) {
  using enum Filter::Kind;
  switch (filter.kind) {
    case phrase:
    case prefix: return words_verdict(filter, value);
    case substring: return exactly(has_sql(value, filter.text));
    case starts: return exactly(fmt::format("startsWith({}, {})", value, literal(filter.text)));
    case exact:
      if (filter.values.empty()) return exactly(never);
      return exactly(
          fmt::format("({} IN ({}))", value, join(map_each(filter.values, literal), ", ")));
    case regex: return regex_verdict(filter.text, value);
    case range: return range_verdict(filter, value);
    // 18 misplaces a text that ends in a zero byte.
    case text_from:
    case text_below:
      return exactly(fmt::format("(lower(hex({})) {} '{}')", value,
                                 filter.kind == text_from ? ">=" : "<", to_hex(filter.text)));
    default: return {};
  }
}

/// In doubt if the stream has an escape. Otherwise its quotes tell its parts.
Verdict label_verdict(const Filter& filter) {
  // It is {file="F",host="H",service="S"}, where the first two may be left out.
  const char* form = filter.label == "service" ? "{0}[-2]"
                     : filter.label == "host"  ? "if(endsWith({0}[-5], 'host='), {0}[-4], '')"
                     : filter.label == "file"  ? "if(endsWith({0}[1], 'file='), {0}[2], '')"
                                               : "substring(stream, 1, 0)";
  const std::string value = fmt::format(fmt::runtime(form), "splitByChar('\"', stream)");
  return unless(has_sql("stream", "\\"), value_verdict(filter, value));
}

/// `_time` as a text, in the years that every version can write.
constexpr const char* time_text_sql =
    "concat(replaceOne(toString(toDateTime(intDiv(time_ns, 1000000000), 'UTC')), ' ', 'T'), "
    "replaceRegexpOne(concat('.', substring(toString(1000000000 + time_ns % 1000000000), 2), 'Z'), "
    "'[.]?0*Z', 'Z'))";

Verdict time_text_verdict(const Filter& filter) {
  return unless("(time_ns < 1e17 OR time_ns > 4e18)", value_verdict(filter, time_text_sql));
}

Verdict pattern_verdict(const Filter& filter) {
  const auto some = [&](const std::string& passes) -> std::string {
    if (passes == never) return never;
    return fmt::format(
        "arrayExists((n, v) -> startsWith(n, {}) AND notEmpty(v) AND {}, "
        "arrayConcat(['_stream_id', '_stream', '_msg'], field_names), "
        "arrayConcat([stream_id, stream, message], field_values))",
        literal(filter.field.substr(0, filter.field.size() - 1)), passes);
  };
  const Verdict one = value_verdict(filter, "v");
  const Verdict time =
      logsql::covers(filter.field, logsql::time_field) ? time_text_verdict(filter) : exactly(never);
  return {any_sql({some(one.maybe), time.maybe}), any_sql({some(one.surely), time.surely})};
}

Verdict verdict_of(const Filter& filter, int depth) {
  using enum Filter::Kind;
  if (depth > most_filter_depth) return {};
  std::vector<std::string> maybe;
  std::vector<std::string> surely;
  size_t bytes = 0;
  for (const Filter& part : filter.parts) {
    Verdict one = verdict_of(part, depth + 1);
    const size_t own = std::max(one.maybe.size(), one.surely.size());
    if (bytes + own > most_filter_bytes) {
      one = {};
    } else {
      bytes += own;
    }
    maybe.push_back(std::move(one.maybe));
    surely.push_back(std::move(one.surely));
  }
  if (filter.kind == all) return {all_sql(maybe), all_sql(surely)};
  if (filter.kind == any) return {any_sql(maybe), any_sql(surely)};
  if (filter.kind == negation) return {not_sql(surely.at(0)), not_sql(maybe.at(0))};
  if (filter.kind == time)
    return exactly(fmt::format("(time_ns >= {} AND time_ns < {})", to_nanoseconds(filter.start),
                               to_nanoseconds(filter.end)));
  if (!filter.label.empty()) return label_verdict(filter);
  if (logsql::is_pattern(filter.field)) return pattern_verdict(filter);
  if (filter.field == logsql::time_field) return time_text_verdict(filter);
  return value_verdict(
      filter, filter.field == logsql::sequence_field ? "toString(seq)" : text_sql(filter.field));
}

}  // namespace

std::string text_sql(std::string_view field) {
  if (field == logsql::stream_id_field) return "stream_id";
  const auto* own = std::ranges::find(own_columns, field, &OwnColumn::field);
  if (own != own_columns.end()) return std::string(own->column);
  return fmt::format("field_values[indexOf(field_names, {})]", literal(field));
}

std::string all_sql(std::vector<std::string> conditions) {
  return joined_sql(std::move(conditions), " AND ", always, never);
}

std::string any_sql(std::vector<std::string> conditions) {
  return joined_sql(std::move(conditions), " OR ", never, always);
}

std::string not_sql(const std::string& condition) {
  return condition == always ? never : condition == never ? always : "(NOT " + condition + ')';
}

Verdict Verdict::of(const logsql::Filter& filter) {
  Verdict verdict = verdict_of(filter, 0);
  const size_t bytes = std::max(verdict.maybe.size(), verdict.surely.size());
  return bytes > most_filter_bytes + 4 * kib ? Verdict() : std::move(verdict);
}

}  // namespace weir::apm
