#include "messages/base/units.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "messages/base/text.hpp"

namespace weir {
namespace {

struct Unit {
  std::string_view name;
  double factor;
};

constexpr auto size_units = std::to_array<Unit>({{"", 1},
                                                 {"b", 1},
                                                 {"kb", 1e3},
                                                 {"mb", 1e6},
                                                 {"gb", 1e9},
                                                 {"tb", 1e12},
                                                 {"kib", 0x1p10},
                                                 {"mib", 0x1p20},
                                                 {"gib", 0x1p30},
                                                 {"tib", 0x1p40}});
constexpr auto time_units = std::to_array<Unit>({{"d", 86400e9},
                                                 {"h", 3600e9},
                                                 {"m", 60e9},
                                                 {"s", 1e9},
                                                 {"ms", 1e6},
                                                 {"us", 1e3},
                                                 {"ns", 1},
                                                 {"min", 60e9},
                                                 {"w", 7 * 86400e9},
                                                 {"y", 365 * 86400e9}});

/// Takes one number and its unit from the front of `text`.
std::optional<double> take_quantity(std::string_view& text, std::span<const Unit> units) {
  const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const auto number = parse_number(text.substr(0, digits));
  text = trim(text.substr(digits));
  const size_t letters = std::min(text.find_first_of("0123456789 "), text.size());
  const std::string name = to_lower(text.substr(0, letters));
  text = trim(text.substr(letters));
  const auto unit = std::ranges::find(units, name, &Unit::name);
  if (!number || unit == units.end()) return std::nullopt;
  return *number * unit->factor;
}

std::string with_unit(double value, std::string_view unit) {
  std::string number = fmt::format("{:.1f}", value);
  if (number.ends_with(".0")) number.resize(number.size() - 2);
  return number.append(unit);
}

/// Reads "Z", "+02:00" or "-08:00" as the distance from UTC.
std::optional<Duration> parse_zone(std::string_view zone) {
  if (zone == "Z" || zone == "z") return Duration::zero();
  if (zone.size() != 6 || zone[3] != ':' || (zone[0] != '+' && zone[0] != '-')) return std::nullopt;
  const auto hours = parse_whole<uint8_t>(zone.substr(1, 2));
  const auto minutes = parse_whole<uint8_t>(zone.substr(4, 2));
  if (!hours || !minutes || *hours > 23 || *minutes > 59) return std::nullopt;
  const Duration distance = *hours * 1h + *minutes * 1min;
  return zone[0] == '-' ? -distance : distance;
}

}  // namespace

std::optional<double> parse_number(std::string_view text) {
  const auto value = parse_whole<double>(text);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

Result<uint64_t> parse_size(std::string_view text) {
  std::string_view rest = trim(text);
  const auto bytes = take_quantity(rest, size_units);
  if (!bytes || !rest.empty() || *bytes > 0x1p60) {
    return fail(Code::invalid, "{} is not a size; write it like 512KiB, 8MiB or 10GB", quote(text));
  }
  return static_cast<uint64_t>(*bytes);
}

Result<Duration> parse_duration(std::string_view text) {
  std::string_view rest = trim(text);
  if (rest == "never") return forever;
  if (rest == "0") return Duration::zero();
  double total_ns = 0;
  do {
    const auto part_ns = take_quantity(rest, time_units);
    if (!part_ns) {
      return fail(Code::invalid,
                  "{} is not a duration; write it with a unit, like "
                  "100ms, 30s, 5m, 48h or 7d",
                  quote(text));
    }
    total_ns += *part_ns;
  } while (!rest.empty());
  return Duration(std::llround(std::min(total_ns, static_cast<double>(forever.count()))));
}

[[gnu::flatten]] Result<Timestamp> parse_timestamp(std::string_view text) {
  const auto refuse = [&] {
    return fail(Code::invalid,
                "{} is not a time; write it with a zone, like "
                "2026-01-31T12:00:00Z",
                quote(text));
  };
  constexpr std::string_view shape = "0000-00-00T00:00:00";
  if (text.size() <= shape.size()) return refuse();
#pragma GCC unroll 19
  for (size_t i = 0; i < shape.size(); ++i) {
    const bool in_shape = shape[i] == '0'   ? is_digit(text[i])
                          : shape[i] == 'T' ? text[i] == 'T' || text[i] == 't' || text[i] == ' '
                                            : text[i] == shape[i];
    if (!in_shape) return refuse();
  }
  const auto field = [&](size_t at, size_t size) {
    unsigned number = 0;
    for (const char digit : text.substr(at, size)) number = number * 10 + (digit - '0');
    return number;
  };
  const std::chrono::year_month_day date{std::chrono::year(static_cast<int>(field(0, 4))),
                                         std::chrono::month(field(5, 2)),
                                         std::chrono::day(field(8, 2))};
  size_t zone_at = shape.size();
  int64_t tenths_of_ns = 0;
  if (text[zone_at] == '.') {
    for (int64_t unit = 1'000'000'000; ++zone_at < text.size() && is_digit(text[zone_at]);
         unit /= 10)
      tenths_of_ns += (text[zone_at] - '0') * unit;
  }
  const auto zone = parse_zone(text.substr(zone_at));
  if (!date.ok() || !zone || field(11, 2) > 23 || field(14, 2) > 59 || field(17, 2) > 60)
    return refuse();
  // Wider than a timestamp, so that the first and the last that there are can be read back.
  __extension__ using Wide = __int128;
  const auto minutes =
      std::chrono::sys_days(date).time_since_epoch() + field(11, 2) * 1h + field(14, 2) * 1min;
  const Wide time = Wide{minutes / 1s + field(17, 2)} * 1'000'000'000 + (tenths_of_ns + 5) / 10 -
                    Duration(*zone).count();
  if (time < INT64_MIN || time > INT64_MAX) return refuse();
  return from_nanoseconds(static_cast<int64_t>(time));
}

Result<Timestamp> parse_moment(std::string_view text, Timestamp now) {
  if (text == "now") return now;
  for (const char* rest : {"", "T00:00:00Z", ":00Z", "Z"}) {
    if (auto time = parse_timestamp(std::string(text) + rest)) return time;
  }
  const std::string_view ago = trim(text.substr(text.starts_with('-') ? 1 : 0));
  if (const auto span = parse_duration(ago); span && to_lower(ago) != "never") return now - *span;
  return fail(Code::invalid,
              quote(text) + " is not a time like 2026-01-31T12:00:00Z, or a time ago like 10m");
}

std::string format_size(uint64_t bytes) {
  constexpr auto names = std::to_array<std::string_view>({"B", "KiB", "MiB", "GiB", "TiB"});
  auto value = static_cast<double>(bytes);
  size_t step = 0;
  for (; value >= 1024 && step + 1 < names.size(); ++step) value /= 1024;
  return with_unit(value, names.at(step));
}

std::string format_duration(Duration span) {
  if (span >= forever) return "never";
  const auto span_ns = static_cast<double>(span.count());
  for (const Unit& unit : time_units) {
    const double least = unit.name == "d" ? 3 * unit.factor : unit.factor;
    if (span_ns >= least) return with_unit(span_ns / unit.factor, unit.name);
  }
  return "0s";
}

std::string format_timestamp(Timestamp time) {
  constexpr int64_t day_ns = Duration(24h).count();
  const int64_t remainder_ns = to_nanoseconds(time) % day_ns;
  const std::chrono::year_month_day date(std::chrono::floor<std::chrono::days>(time));
  const std::chrono::hh_mm_ss clock(Duration(remainder_ns + (remainder_ns < 0 ? day_ns : 0)));
  std::string text = "0000-00-00T00:00:00.000000000Z";
  const auto put = [&](size_t end, auto number) {
    for (auto left = static_cast<uint32_t>(number); left > 0; left /= 10)
      text[--end] = static_cast<char>('0' + left % 10);
  };
  put(4, static_cast<int>(date.year()));
  put(7, static_cast<unsigned>(date.month()));
  put(10, static_cast<unsigned>(date.day()));
  put(13, clock.hours().count());
  put(16, clock.minutes().count());
  put(19, clock.seconds().count());
  put(29, clock.subseconds().count());
  text.pop_back();
  while (text.ends_with("000")) text.resize(text.size() - 3);
  if (text.ends_with('.')) text.pop_back();
  text.push_back('Z');
  return text;
}

}  // namespace weir
