#include "messages/codecs/prometheus/prometheus.hpp"

#include <fmt/core.h>

#include <cmath>
#include <set>

#include "messages/base/text.hpp"
#include "messages/codecs/text/escapes.hpp"
#include "messages/model/metric.hpp"

namespace weir::prometheus {
namespace {

constexpr size_t most_labels = 1000;

void skip_space(std::string_view& rest) {
  rest.remove_prefix(std::min(rest.find_first_not_of(" \t"), rest.size()));
}

bool consume(std::string_view& rest, char wanted) {
  skip_space(rest);
  const bool found = rest.starts_with(wanted);
  if (found) rest.remove_prefix(1);
  return found;
}

std::string_view take_word(std::string_view& rest) {
  skip_space(rest);
  const std::string_view word = rest.substr(0, rest.find_first_of(" \t"));
  rest.remove_prefix(word.size());
  return word;
}

Result<std::string> take_label_text(std::string_view& rest) {
  skip_space(rest);
  if (!rest.starts_with('"')) return fail(Code::invalid, "a label's value lacks its quotes");
  if (auto text = take_string(rest, "\\\"n")) return std::move(*text);
  return fail(Code::invalid, "a quote is never closed");
}

/// Any name may be given in quotes.
Result<std::string> take_name(std::string_view& rest) {
  skip_space(rest);
  if (rest.starts_with('"')) return take_label_text(rest);
  const auto* end = std::ranges::find_if(
      rest, [](char c) { return !is_alphanumeric(c) && c != '_' && c != ':'; });
  std::string name(rest.begin(), end);
  rest.remove_prefix(name.size());
  if (name.empty() || is_digit(name[0])) return fail(Code::invalid, "expected a name");
  return name;
}

/// Also takes the metric's name, if that stands among them.
Result<> take_labels(std::string_view& rest, const Attributes& given, AttributeList& labels,
                     std::string& metric) {
  for (std::set<std::string> seen; !consume(rest, '}');) {
    WEIR_LET(name, take_name(rest));
    if (consume(rest, '=')) {
      WEIR_LET(value, take_label_text(rest));
      if (given.find(name) || name.starts_with("weir.") || name.starts_with("metric."))
        name.insert(0, "exported_");
      if (!seen.insert(name).second || given.find(name))
        return fail(Code::invalid, "it has the label " + quote(name) + " twice");
      if (seen.size() > most_labels) return fail(Code::invalid, "it has too many labels");
      labels.add(name, std::string_view(value));
    } else if (!std::exchange(metric, name).empty()) {
      return fail(Code::invalid, "the label " + quote(name) + " has no value");
    }
    if (!consume(rest, ',') && !rest.starts_with('}'))
      return fail(Code::invalid, "expected ',' or '}' after a label");
  }
  return {};
}

std::optional<double> parse_value(std::string_view word) {
  const std::string text = to_lower(word.starts_with('+') ? word.substr(1) : word);
  if (text == "nan") return NAN;
  if (text == "inf" || text == "infinity") return INFINITY;
  if (text == "-inf" || text == "-infinity") return -INFINITY;
  return parse_number(text);
}

/// The last TYPE line.
struct Family {
  std::string name;
  std::string type;

  [[nodiscard]] std::string_view type_of(std::string_view series) const {
    if (!series.starts_with(name)) return "gauge";
    const std::string_view suffix = series.substr(name.size());
    const bool counts = type == "counter"
                            ? suffix.empty() || suffix == "_total"
                            : (type == "histogram" || type == "summary") &&
                                  (suffix == "_bucket" || suffix == "_count" || suffix == "_sum");
    return counts ? "counter" : "gauge";
  }
};

std::optional<Timestamp> parse_time(std::string_view stamp, bool in_seconds) {
  if (in_seconds) {
    const auto seconds = parse_number(stamp);
    if (!seconds || !(std::abs(*seconds) * 1e3 < static_cast<double>(latest_milliseconds)))
      return std::nullopt;
    return Timestamp(std::chrono::microseconds(std::llround(*seconds * 1e6)));
  }
  const auto milliseconds = parse_integer(stamp);
  if (!milliseconds || *milliseconds > latest_milliseconds || *milliseconds < -latest_milliseconds)
    return std::nullopt;
  return Timestamp(std::chrono::milliseconds(*milliseconds));
}

Result<OwnedEvent> read_sample(std::string_view rest, const Page& page, const Family& family,
                               const Attributes& given, Timestamp time) {
  WEIR_LET(name, rest.starts_with('{') ? std::string() : take_name(rest));
  AttributeList labels(given);
  if (consume(rest, '{')) {
    WEIR_TRY(take_labels(rest, given, labels, name));
  } else if (!rest.empty() && rest.data()[-1] != ' ' && rest.data()[-1] != '\t') {
    return fail(Code::invalid, "expected a space after the name");
  }
  const std::string_view word = take_word(rest);
  const auto value = parse_value(word);
  if (name.empty() || !value)
    return fail(Code::invalid, name.empty() ? "expected a name" : quote(word) + " is no number");
  // After a '#' comes an exemplar.
  rest = rest.substr(0, rest.find('#'));
  if (const std::string_view stamp = take_word(rest); !stamp.empty()) {
    const auto own = parse_time(stamp, page.open_metrics);
    if (!own || !take_word(rest).empty()) {
      return fail(Code::invalid, "expected a time in {} after the value, or nothing",
                  page.open_metrics ? "seconds" : "milliseconds");
    }
    time = *own;
  }
  const std::string_view type = family.type_of(name);
  OwnedEvent sample = metric::make(name, type, labels.view(), *value, time);
  if (page.starts != nullptr && type == "counter") {
    const uint64_t series = checksum(labels.view().encoded(), checksum(name));
    sample.attributes.add(metric::start_time,
                          to_nanoseconds(page.starts->of(series, *value, time)));
  }
  return sample;
}

}  // namespace

Timestamp CounterStartTimes::of(uint64_t series, double value, Timestamp time) {
  const auto last = last_.find(series);
  const Timestamp start = last == last_.end()          ? time
                          : value < last->second.value ? last->second.time + 1ms
                                                       : last->second.start;
  return (current_[series] = {std::min(start, time), time, value}).start;
}

void read_samples(Page page, const Attributes& labels, RequestEvents& incoming) {
  std::string_view text = page.text;
  page.open_metrics = page.open_metrics || trim(text).ends_with("\n# EOF");
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  Family family;
  for (size_t number = 1; !text.empty() && !incoming.overflowed(); ++number) {
    std::string_view line = trim(take_until(text, '\n'));
    if (consume(line, '#')) {
      if (take_word(line) != "TYPE") continue;
      family.name = take_name(line).value_or("");
      family.type = take_word(line);
    } else if (!line.empty()) {
      const auto sample = read_sample(line, page, family, labels, incoming.arrival());
      sample ? incoming.add(sample->view())
             : incoming.reject(fmt::format("line {}: {}", number, sample.error().message));
    }
  }
  if (page.starts != nullptr) page.starts->end_scrape();
}

}  // namespace weir::prometheus
