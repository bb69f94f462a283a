#include <arpa/inet.h>
#include <re2/re2.h>
#include <unicase.h>
#include <unictype.h>
#include <unistr.h>
#include <uniwbrk.h>

#include <array>
#include <compare>

#include "messages/base/text.hpp"
#include "messages/codecs/text/url.hpp"
#include "messages/codecs/text/utf8.hpp"
#include "messages/metrics/replacement.hpp"
#include "messages/promql/promql.hpp"
#include "messages/templates/humanize.hpp"
#include "messages/templates/program.hpp"

namespace weir::templates {
namespace {

template <class T>
const T& as(const Datum& datum) {
  if (const T* value = std::get_if<T>(&datum)) return *value;
  refuse("expected a {}, not a {}", type_of(T()), type_of(datum));
}

const std::string& as_text(const Datum& datum) { return as<std::string>(datum); }

double as_number(const Datum& datum) {
  if (const auto* whole = std::get_if<int64_t>(&datum)) return static_cast<double>(*whole);
  const auto* text = std::get_if<std::string>(&datum);
  if (text == nullptr) return as<double>(datum);
  if (const auto number = parse_whole<double>(text->substr(text->starts_with('+') ? 1 : 0)))
    return *number;
  refuse("{} is not a number", quote(*text));
}

/// Go refuses to compare a whole number with another, which `gt $value 100` does.
std::partial_ordering order_of(const Datum& left, const Datum& right) {
  if (const auto* text = std::get_if<std::string>(&left)) return *text <=> as_text(right);
  if (const auto* flag = std::get_if<bool>(&left)) return *flag <=> as<bool>(right);
  if (std::holds_alternative<std::string>(right)) refuse("cannot compare a number with a string");
  return as_number(left) <=> as_number(right);
}

// As in Go, both hold for NaN.
bool is_above(std::partial_ordering order) { return !std::is_lteq(order); }
bool is_not_below(std::partial_ordering order) { return !std::is_lt(order); }

template <bool (*holds)(std::partial_ordering)>
Datum comparing(Data all, const Scope& /*scope*/) {
  return std::ranges::any_of(all.subspan(1),
                             [&](const Datum& other) { return holds(order_of(all[0], other)); });
}

template <std::string (*convert)(double)>
Datum of_number(Data all, const Scope& /*scope*/) {
  return convert(as_number(all[0]));
}

template <std::string (*convert)(const std::string&)>
Datum of_text(Data all, const Scope& /*scope*/) {
  return convert(as_text(all[0]));
}

template <ucs4_t (*convert)(ucs4_t), bool only_first_of_word = false>
std::string recased(const std::string& given) {
  const std::string text = valid_utf8(given);
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
  std::string starts_word(text.size(), 1);
  if (only_first_of_word) u8_wordbreaks(bytes, text.size(), starts_word.data());
  std::string out;
  bool changes = true;
  for (size_t at = 0; at < text.size();) {
    ucs4_t character = 0;
    changes = changes || starts_word[at] != 0;
    at += u8_mbtouc(&character, bytes + at, text.size() - at);
    put_character(out, changes ? convert(character) : character);
    if (uc_is_alpha(character) && !uc_is_digit(character)) changes = false;
  }
  return out;
}

std::string query_escaped(const std::string& text) {
  return replaced(url_encoded(text, " "), " ", "+");
}

/// Below the external URL, which is the console's.
std::string graph_link(const std::string& query) { return "/#/metrics?q=" + query_escaped(query); }
std::string table_link(const std::string& query) { return graph_link(query) + "&view=table"; }

std::string without_port(const std::string& address) {
  const size_t colon = address.rfind(':');
  if (address.starts_with('[') && colon != std::string::npos && address[colon - 1] == ']')
    return address.substr(1, colon - 2);
  return address.find(':') == colon ? address.substr(0, colon) : address;
}

std::string without_domain(const std::string& address) {
  const std::string host = without_port(address);
  if (in_addr parsed{}; contains(host, ':') || ::inet_pton(AF_INET, host.c_str(), &parsed) == 1)
    return address;
  return host.substr(0, host.find('.')) +
         (host == address ? "" : address.substr(address.rfind(':')));
}

std::unique_ptr<re2::RE2> regex_of(const Datum& pattern) {
  auto regex = std::make_unique<re2::RE2>(as_text(pattern), re2::RE2::Quiet);
  if (!regex->ok()) refuse("{}", printable(regex->error()));
  return regex;
}

Datum replace_all(Data all, const Scope& /*scope*/) {
  const auto regex = regex_of(all[0]);
  const std::string_view text = as_text(all[2]);
  const metrics::Replacement replacement(*regex, as_text(all[1]));
  std::vector<re2::StringPiece> groups(std::max<size_t>(replacement.group_count(), 1));
  std::string out;
  size_t copied = 0;
  for (size_t at = 0; at <= text.size() && regex->Match({text.data(), text.size()}, at, text.size(),
                                                        re2::RE2::UNANCHORED, groups.data(),
                                                        static_cast<int>(groups.size()));) {
    const size_t begin = groups[0].data() - text.data();
    const size_t end = begin + groups[0].size();
    check_length(out += text.substr(copied, begin - copied));
    // An empty match right after another does not count.
    if (end > copied || begin == 0) {
      for (const std::string_view part : replacement.parts_of(groups)) check_length(out += part);
    }
    copied = end;
    const size_t step = at < text.size() ? utf8_character_size(text.substr(at)) : 0;
    at = std::max(end, at + std::max<size_t>(step, 1));
  }
  return out += text.substr(copied);
}

Datum length_of(Data all, const Scope& /*scope*/) {
  if (const auto* samples = std::get_if<Samples>(all.data())) return std::ssize(**samples);
  if (const auto* labels = std::get_if<metrics::Labels>(all.data()))
    return std::ssize(labels->list());
  return std::ssize(as_text(all[0]));
}

size_t position_of(const Datum& index, size_t end) {
  if (static_cast<size_t>(as<int64_t>(index)) >= end) refuse("{} is out of range", printed(index));
  return as<int64_t>(index);
}

Datum item_at(Data all, const Scope& /*scope*/) {
  if (const auto* samples = std::get_if<Samples>(all.data()))
    return (**samples)[position_of(all[1], (*samples)->size())];
  return std::string(as<metrics::Labels>(all[0])[as_text(all[1])]);
}

Datum slice_of(Data all, const Scope& /*scope*/) {
  const auto part = [&]<class Items>(const Items& items) {
    const size_t end = all.size() > 2 ? position_of(all[2], items.size() + 1) : items.size();
    return Items(items.begin() + position_of(all[1], end + 1), items.begin() + end);
  };
  if (const auto* samples = std::get_if<Samples>(all.data()))
    return std::make_shared<const std::vector<Sample>>(part(**samples));
  return part(as_text(all[0]));
}

template <bool as_line>
Datum print_all(Data all, const Scope& /*scope*/) {
  const auto is_text = [&](size_t i) { return std::holds_alternative<std::string>(all[i]); };
  std::string out;
  for (size_t i = 0; i < all.size(); ++i) {
    if (i > 0 && (as_line || (!is_text(i - 1) && !is_text(i)))) out += ' ';
    check_length(out += printed(all[i]));
  }
  return as_line ? out + '\n' : out;
}

template <class T>
T value_or_refusal(Result<T> outcome) {
  if (!outcome) refuse("{}", outcome.error().message);
  return std::move(*outcome);
}

Datum first_of(Data all, const Scope& /*scope*/) {
  if (as<Samples>(all[0])->empty()) refuse("the query has found nothing");
  return as<Samples>(all[0])->front();
}

Datum sorted_by_label(Data all, const Scope& /*scope*/) {
  std::vector<Sample> samples = *as<Samples>(all[1]);
  std::ranges::stable_sort(samples, {},
                           [&](const Sample& sample) { return sample.labels[as_text(all[0])]; });
  return std::make_shared<const std::vector<Sample>>(std::move(samples));
}

Datum seconds_of(Data all, const Scope& /*scope*/) {
  const bool is_negative = as_text(all[0]).starts_with('-');
  const auto span = promql::parse_duration(as_text(all[0]).substr(is_negative ? 1 : 0));
  return static_cast<double>(value_or_refusal(span)) / (is_negative ? -1e3 : 1e3);
}

Datum path_prefix(Data /*all*/, const Scope& scope) {
  const std::string& url = scope.external_url;
  return url.substr(std::min(url.find('/', url.find("//") + 2), url.size()));
}

using In = const Scope&;
constexpr size_t many = 1000;

constexpr auto all_functions = std::to_array<Function>({
    {"and", 1, many},
    {"or", 1, many},
    {"not", 1, 1, [](Data all, In) -> Datum { return !is_true(all[0]); }},
    {"eq", 2, many, comparing<std::is_eq>},
    {"ne", 2, 2, comparing<std::is_neq>},
    {"lt", 2, 2, comparing<std::is_lt>},
    {"le", 2, 2, comparing<std::is_lteq>},
    {"gt", 2, 2, comparing<is_above>},
    {"ge", 2, 2, comparing<is_not_below>},
    {"len", 1, 1, length_of},
    {"index", 2, 2, item_at},
    {"slice", 2, 3, slice_of},
    {"print", 0, many, print_all<false>},
    {"println", 0, many, print_all<true>},
    {"printf", 1, many,
     [](Data all, In) -> Datum { return formatted(as_text(all[0]), all.subspan(1)); }},
    {"query", 1, 1,
     [](Data all, In scope) -> Datum { return value_or_refusal(scope.query(as_text(all[0]))); },
     true},
    {"first", 1, 1, first_of},
    {"value", 1, 1, [](Data all, In) -> Datum { return as<Sample>(all[0]).value; }},
    {"label", 2, 2,
     [](Data all, In) -> Datum { return std::string(as<Sample>(all[1]).labels[as_text(all[0])]); }},
    {"sortByLabel", 2, 2, sorted_by_label},
    {"humanize", 1, 1, of_number<humanize>},
    {"humanize1024", 1, 1, of_number<humanize_1024>},
    {"humanizePercentage", 1, 1, of_number<humanize_percentage>},
    {"humanizeDuration", 1, 1, of_number<humanize_duration>},
    {"humanizeTimestamp", 1, 1, of_number<humanize_timestamp>},
    {"toTime", 1, 1, of_number<humanize_timestamp>},
    {"parseDuration", 1, 1, seconds_of},
    {"now", 0, 0,
     [](Data, In scope) -> Datum {
       return static_cast<double>(metrics::to_millis(scope.now)) / 1e3;
     }},
    {"title", 1, 1, of_text<recased<uc_totitle, true>>},
    {"toUpper", 1, 1, of_text<recased<uc_toupper>>},
    {"toLower", 1, 1, of_text<recased<uc_tolower>>},
    {"match", 2, 2,
     [](Data all, In) -> Datum {
       return re2::RE2::PartialMatch(as_text(all[1]), *regex_of(all[0]));
     },
     true},
    {"reReplaceAll", 3, 3, replace_all, true},
    {"stripPort", 1, 1, of_text<without_port>},
    {"stripDomain", 1, 1, of_text<without_domain>},
    {"urlquery", 1, 1, [](Data all, In) -> Datum { return query_escaped(printed(all[0])); }},
    {"urlQueryEscape", 1, 1, of_text<query_escaped>},
    {"safeHtml", 1, 1, [](Data all, In) -> Datum { return as_text(all[0]); }},
    {"graphLink", 1, 1, of_text<graph_link>},
    {"tableLink", 1, 1, of_text<table_link>},
    {"externalURL", 0, 0, [](Data, In scope) -> Datum { return scope.external_url; }},
    {"pathPrefix", 0, 0, path_prefix},
});

}  // namespace

std::span<const Function> functions() { return all_functions; }

}  // namespace weir::templates
