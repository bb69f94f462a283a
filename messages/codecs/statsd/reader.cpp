#include "messages/codecs/statsd/reader.hpp"

#include <array>

#include "messages/base/lookup.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/agent_log.hpp"
#include "messages/model/metric.hpp"

namespace weir::statsd {

struct Reader::Line {
  /// Reads the parts after the values and the type, each of which is known by its beginning.
  Result<> read_extras(std::string_view extras, std::string_view peer);
  [[nodiscard]] uint64_t series() const { return checksum(name, checksum(tags.view().encoded())); }

  std::string_view name;
  std::string_view values;
  std::string_view type;
  Timestamp time;
  double weight = 1;  ///< How many samples each one stands for.
  AttributeList tags;
  bool is_datadogs = false;
  std::string_view alert_type;
};

namespace {

/// Of a line's events, each of which has all of its tags.
constexpr size_t most_line_bytes = 256 * kib;

std::optional<double> number_of(std::string_view sample) {
  return parse_number(sample.substr(sample.starts_with('+') ? 1 : 0));
}

}  // namespace

Result<> Reader::Line::read_extras(std::string_view extras, std::string_view peer) {
  tags.set("host", host_of_peer(peer));
  size_t count = 0;
  // A service check's message comes last, and may have anything in it.
  while (!extras.empty() && !extras.starts_with("m:")) {
    std::string_view part = take_until(extras, '|');
    is_datadogs = is_datadogs || !part.starts_with('@');
    if (part.starts_with('@')) weight = 1 / parse_number(part.substr(1)).value_or(0);
    if (!(weight >= 1 && weight <= 1e9))
      return fail(Code::invalid, "its sample rate is not over 0 and up to 1");
    if (part.starts_with('T') || part.starts_with("d:"))
      time = agent_time(part.substr(part.starts_with('T') ? 1 : 2)).value_or(time);
    if (part.starts_with("h:")) tags.set("host", part.substr(2));
    if (part.starts_with("t:")) alert_type = part.substr(2);
    if (!part.starts_with('#')) continue;
    for (part.remove_prefix(1); !part.empty();) {
      if (++count >= metric::most_labels) return fail(Code::invalid, "it has too many tags");
      std::string_view value = take_until(part, ',');
      const std::string key = series_name(take_until(value, ':'));
      std::string all = key == "host" ? "" : text_at(tags.view(), key);
      all.append(all.empty() ? "" : ",").append(value.empty() ? "true" : value);
      if (key != "_") tags.set(key, std::string_view(all));
    }
  }
  return {};
}

Result<double> Reader::change_gauge(const Line& line, std::string_view sample, double number) {
  // DogStatsD has no changes, and sends a negative gauge as it is.
  const bool is_change = sample.starts_with('+') || (sample.starts_with('-') && !line.is_datadogs);
  const uint64_t series = line.series();
  if (gauges_.size() < most_remembered || gauges_.contains(series))
    return is_change ? gauges_[series] += number : gauges_[series] = number;
  if (is_change) return fail(Code::full, "over {} gauges are remembered", most_remembered);
  return number;
}

Result<double> Reader::count_member(const Line& line, std::string_view member, Timestamp now) {
  if (const int64_t window = now.time_since_epoch() / set_window;
      std::exchange(window_, window) != window) {
    members_.clear();
    set_sizes_.clear();
  }
  if (members_.size() >= most_remembered)
    return fail(Code::full, "sets have over {} members", most_remembered);
  return set_sizes_[line.series()] +=
         members_.insert(checksum(member, line.series())).second ? 1 : 0;
}

/// Of a series's samples in one millisecond, stores keep the first, and StatsD means the last.
Timestamp Reader::later_than_the_last(const Line& line) {
  if (last_times_.size() >= most_remembered) last_times_.clear();
  Timestamp& last = last_times_[line.series()];
  return last = std::clamp<Timestamp>(last + 1ms, line.time, line.time + 1s);
}

Result<> Reader::add_samples(Line& line, RequestEvents& events) {
  const auto add = [&](std::string_view name, const char* kind, double number,
                       bool is_observed = false) {
    const bool replaces = std::string_view(kind) == "gauge" && line.time == events.arrival();
    OwnedEvent point = metric::make(series_name(name), kind, line.tags.view(), number,
                                    replaces ? later_than_the_last(line) : line.time);
    if (is_observed) point.attributes.set(metric::observed, true);
    events.add(point.view());
  };
  if (line.type == "s") {
    WEIR_LET(size, count_member(line, line.values, events.arrival()));
    add(line.name, "gauge", size);
    return {};
  }
  if (!contains(std::array{"c", "g", "ms", "h", "d"}, line.type))
    return fail(Code::invalid, "its type is none of c, g, ms, h, d and s");
  const std::vector<std::string> samples = split(line.values, ':');
  if (samples.empty() ||
      !std::ranges::all_of(samples, [](const auto& one) { return number_of(one).has_value(); }))
    return fail(Code::invalid, "its value is no number");
  if (samples.size() * (line.name.size() + line.tags.view().encoded().size()) > most_line_bytes)
    return fail(Code::invalid, "it has too many values for its tags");
  for (const std::string& sample : samples) {
    const double number = number_of(sample).value();
    if (line.type == "c") {
      add(line.name, "delta", number * line.weight);
    } else if (line.type == "g") {
      WEIR_LET(value, change_gauge(line, sample, number));
      add(line.name, "gauge", value);
    } else {
      add(line.name, "gauge", number, true);
      if (line.weight == 1) continue;
      // An observation counts once by itself.
      add(std::string(line.name) + "_sum", "delta", number * (line.weight - 1));
      add(std::string(line.name) + "_count", "delta", line.weight - 1);
    }
  }
  return {};
}

void Reader::read(std::string_view lines, std::string_view peer, RequestEvents& events) {
  const auto read_line = [&](std::string_view rest) -> Result<> {
    // A line can grow a thousand times, and a datagram cannot be refused.
    if (events.size() > 16 * mib) return fail(Code::invalid, RequestEvents::overflow_reason);
    Line line{.type = "g", .time = events.arrival()};
    if (!rest.starts_with("_e{")) {
      const bool is_check = rest.starts_with("_sc|");
      rest.remove_prefix(is_check ? 4 : 0);
      line.name = take_until(rest, is_check ? '|' : ':');
      line.values = take_until(rest, '|');
      if (!is_check) line.type = take_until(rest, '|');
      if (line.name.empty() || line.values.empty())
        return fail(Code::invalid, "it is not like NAME:VALUE|TYPE");
      WEIR_TRY(line.read_extras(rest, peer));
      return add_samples(line, events);
    }
    rest.remove_prefix(3);
    const uint64_t title = parse_count(take_until(rest, ',')).value_or(SIZE_MAX);
    const uint64_t text = parse_count(take_until(rest, '}')).value_or(SIZE_MAX);
    if (std::max(title, text) > rest.size() || title + text + 2 > rest.size())
      return fail(Code::invalid, "it is not like _e{5,4}:TITLE|TEXT");
    WEIR_TRY(line.read_extras(rest.substr(title + text + 2), peer));
    line.tags.set("title", rest.substr(1, title));
    line.tags.set("level", line.alert_type.empty() || line.alert_type == "success"
                               ? "info"
                               : line.alert_type);
    events.add_in_pieces(
        {EventKind::log, line.time, line.tags.view(), rest.substr(title + 2, text)});
    return {};
  };
  while (!lines.empty()) {
    const std::string_view line = trim(take_until(lines, '\n'));
    if (const auto added = line.empty() ? Result<>() : read_line(line); !added)
      AgentLog(events, peer).finish_unparsed(line, added.error().message);
  }
}

}  // namespace weir::statsd
