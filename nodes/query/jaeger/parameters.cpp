#include "nodes/query/jaeger/parameters.hpp"

#include <fmt/core.h>

#include "messages/codecs/json/json_reader.hpp"
#include "messages/search/span_rows.hpp"
#include "nodes/query/search/search_parameters.hpp"
#include "nodes/query/traces/trace_search.hpp"

namespace weir::jaeger {
namespace {

/// Reads parameters, and keeps the first fault.
class ParameterReader {
 public:
  /// `fault` has places for a parameter's name and for what is wrong with it.
  ParameterReader(const apm::Parameters& given, const char* fault) : given_(given), fault_(fault) {}

  /// So many of `unit`, within what a time can hold.
  Duration units(std::string_view name, Duration unit, Duration usual) {
    const std::string text = parameter(given_, name);
    const auto number = parse_integer(text);
    if (!text.empty() && !number) refuse(name, quote(text) + " is not a whole number");
    const int64_t most = 2 * forever / unit;
    return number ? std::clamp<int64_t>(*number, 0, most) * unit : usual;
  }

  Timestamp time(std::string_view name) {
    const auto read = parse_timestamp(parameter(given_, name));
    if (!read) refuse(name, read.error().message);
    return std::min(read.value_or(Timestamp()), Timestamp(2 * forever));
  }

  Duration duration(std::string_view name) {
    std::string text = parameter(given_, name);
    for (const std::string_view micro : {"\u00b5", "\u03bc"}) {
      if (const size_t at = text.find(micro); at < text.size()) text.replace(at, micro.size(), "u");
    }
    const auto read = parse_duration(text.empty() ? "0" : text);
    if (!read) refuse(name, read.error().message);
    return read.value_or(Duration());
  }

  /// The durations and the limit, under these names. The rest of `request` has been read.
  Result<logsql::Request> finish_search(logsql::Request request, const char* least_name,
                                        const char* most_name, const char* limit_name) {
    const int64_t least = duration(least_name).count();
    const int64_t most = duration(most_name).count();
    const auto limit = static_cast<uint64_t>(units(limit_name, Duration(1), {}).count());
    WEIR_TRY(outcome);
    if (most != 0 && most < least)
      return fail(Code::invalid, "'{}' should be greater than '{}'", most_name, least_name);
    if (least != 0) request.text += fmt::format(" duration:>={}", least);
    if (most != 0) request.text += fmt::format(" duration:<={}", most);
    request.limit = limit == 0 ? apm::usual_search_limit : std::min(limit, apm::most_traces);
    return request;
  }

  Result<> outcome;

 private:
  void refuse(std::string_view name, std::string_view cause) {
    if (outcome) outcome = fail(Code::invalid, fmt::format(fmt::runtime(fault_), name, cause));
  }

  const apm::Parameters& given_;
  const char* fault_;
};

constexpr const char* unreadable = "unable to parse param '{}': {}";

std::string equality(std::string_view field, std::string_view value) {
  return logsql::quoted(field) + ":=" + logsql::quoted(value);
}

/// A field of events has a line for each. The phrase lets the index skip blocks.
std::string filter_of_line(std::string_view field, std::string_view value) {
  return fmt::format("({0}:{1} {0}:~{2})", logsql::quoted(field), logsql::quoted(value),
                     logsql::quoted("(?m)^" + regex_for(value) + '$'));
}

/// Jaeger looks for a tag in a span, in its process and in its logs.
std::string filter_of_tag(const std::string& key, const std::string& value) {
  // The tags that a span is given beside its attributes.
  static const std::map<std::string_view, std::string_view> fields_of_tags{
      {"error", "error"},
      {"span.kind", "kind"},
      {"otel.status_description", "status_message"},
      {"otel.scope.name", "scope.name"},
      {"otel.scope.version", "scope.version"},
      {"w3c.tracestate", "trace_state"},
      {"weir.type", "type"},
      {"weir.status", "status"},
      {"weir.peer", "peer"},
      {"weir.trace_id", "trace_id"}};
  std::vector<std::string> ways{equality(apm::field_of_attribute(key), value)};
  if (value.empty()) return ways.front();
  if (fields_of_tags.contains(key)) ways.push_back(equality(fields_of_tags.at(key), value));
  if (key == "otel.status_code" && value == "ERROR") ways.emplace_back("error:=true");
  if ((key == "otel.status_code" && value == "OK") || (key == "error" && value == "false"))
    ways.emplace_back("!error:=true");
  if (key == "event") ways.push_back(filter_of_line("events.name", value));
  ways.push_back(equality("resource." + key, value));
  ways.push_back(equality("scope.attributes." + key, value));
  if (is_utf8(value)) ways.push_back(filter_of_line("events." + key, value));
  return '(' + join(ways, " OR ") + ')';
}

Result<std::string> filter_of_tags(const apm::Parameters& given) {
  std::map<std::string, std::string> tags;
  for (const auto& [name, text] : given) {
    const size_t colon = text.find(':');
    if (name == "tag" && colon == std::string::npos)
      return fail(Code::invalid, "malformed 'tag' parameter, expecting key:value, received: {}",
                  printable(text));
    if (name == "tag") tags[text.substr(0, colon)] = text.substr(colon + 1);
    if (name != "tags") continue;
    const auto read = flatten_json(text, [&](std::string_view key, const Value& value) {
      tags[std::string(key)] = to_text(value);
    });
    if (!read)
      return fail(Code::invalid, "malformed 'tags' parameter, cannot unmarshal JSON: {}",
                  read.error().message);
  }
  std::string filter;
  for (const auto& [key, value] : tags) filter += ' ' + filter_of_tag(key, value);
  return filter;
}

}  // namespace

std::string parameter(const apm::Parameters& given, std::string_view name) {
  const auto found = std::ranges::find(given, name, &apm::Parameters::value_type::first);
  return found == given.end() ? "" : found->second;
}

Result<std::string> read_trace_id(std::string_view text) {
  text = trim(text);
  if (text.size() > 32)
    return fail(Code::invalid, "TraceID cannot be longer than 32 hex characters: {}",
                printable(shortened(text, 256)));
  if (text.empty() || text.find_first_not_of("0123456789abcdefABCDEF") != std::string_view::npos)
    return fail(Code::invalid, "{} is not hexadecimal", quote(text));
  return std::string(32 - text.size(), '0') + to_lower(text);
}

std::string filter_if_given(std::string_view field, std::string_view value) {
  return value.empty() ? "" : ' ' + equality(field, value);
}

Result<logsql::Request> read_search(const apm::Parameters& given, Timestamp now) {
  ParameterReader in(given, unreadable);
  WEIR_LET(tags, filter_of_tags(given));
  return in.finish_search({.text = '*' + filter_if_given("service", parameter(given, "service")) +
                                   filter_if_given("name", parameter(given, "operation")) + tags,
                           .now = now,
                           .start = Timestamp(in.units("start", 1us, now.time_since_epoch() - 48h)),
                           .end = Timestamp(in.units("end", 1us, now.time_since_epoch())) + 1us},
                          "minDuration", "maxDuration", "limit");
}

Result<logsql::Request> read_v3_search(const apm::Parameters& given, Timestamp now) {
  if (parameter(given, "query.start_time_min").empty() ||
      parameter(given, "query.start_time_max").empty())
    return fail(Code::invalid, "query.start_time_min and query.start_time_max are required");
  ParameterReader in(given, "malformed parameter {}: {}");
  return in.finish_search(
      {.text = '*' + filter_if_given("service", parameter(given, "query.service_name")) +
               filter_if_given("name", parameter(given, "query.operation_name")),
       .now = now,
       .start = in.time("query.start_time_min"),
       .end = in.time("query.start_time_max") + Duration(1)},
      "query.duration_min", "query.duration_max", "query.num_traces");
}

Result<logsql::Request> read_lookback(const apm::Parameters& given, Timestamp now) {
  ParameterReader in(given, unreadable);
  const Timestamp end(in.units("endTs", 1ms, now.time_since_epoch()));
  const Duration lookback = in.units("lookback", 1ms, 24h);
  WEIR_TRY(in.outcome);
  return logsql::Request{.now = now, .start = end - lookback, .end = end + 1ms};
}

}  // namespace weir::jaeger
