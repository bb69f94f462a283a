#include "messages/logsql/values.hpp"

#include <array>
#include <cmath>

#include "messages/base/bytes.hpp"
#include "messages/base/text.hpp"
#include "messages/base/units.hpp"
#include "messages/logsql/lexer.hpp"

namespace weir::logsql {
namespace {

struct Unit {
  std::string_view name;
  double size;
};

// A name comes before those that it starts with.
constexpr Unit duration_units[] = {{"µs", 1e3},      {"ms", 1e6},     {"ns", 1},
                                   {"y", 31'536e12}, {"w", 6'048e11}, {"d", 864e11},
                                   {"h", 36e11},     {"m", 6e10},     {"s", 1e9}};
constexpr Unit size_units[] = {{"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40},
                               {"Ki", 0x1p10},  {"Mi", 0x1p20},  {"Gi", 0x1p30},  {"Ti", 0x1p40},
                               {"KB", 1e3},     {"MB", 1e6},     {"GB", 1e9},     {"TB", 1e12},
                               {"K", 1e3},      {"M", 1e6},      {"G", 1e9},      {"T", 1e12},
                               {"B", 1}};

bool take_minus(std::string_view& text) {
  const bool has_it = text.starts_with('-');
  if (has_it) text.remove_prefix(1);
  return has_it;
}

int64_t clamped(long double number) {
  return static_cast<int64_t>(std::clamp<long double>(number, -INT64_MAX, INT64_MAX));
}

/// Adds up numbers with units, as in "1h30m".
std::optional<int64_t> amount_of(std::string_view text, std::span<const Unit> units,
                                 bool needs_last_unit) {
  const bool is_negative = take_minus(text);
  if (text.empty()) return {};
  long double sum = 0;
  while (!text.empty()) {
    const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789._"));
    const auto number = decimal_of(digits);
    if (!number) return {};
    text.remove_prefix(digits.size());
    const auto unit =
        std::ranges::find_if(units, [&](const Unit& it) { return text.starts_with(it.name); });
    if (unit != units.end()) {
      sum += std::round(*number * unit->size * 1e3L) / 1e3L;
      text.remove_prefix(unit->name.size());
    } else if (text.empty() && !needs_last_unit && *number == std::floor(*number)) {
      sum += *number;
    } else {
      return {};
    }
  }
  return clamped(is_negative ? -sum : sum);
}

/// "1e-3", "+.5", "007", "-Inf" or "0x1F".
double other_number_of(std::string_view text) {
  const double sign = text.starts_with('-') ? -1 : 1;
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  if (const auto number = parse_whole<double>(text)) return sign * *number;
  if (text.size() < 3 || text[0] != '0') return NAN;
  const char kind = to_lower(text[1]);
  if (kind != 'x' && kind != 'o' && kind != 'b') return NAN;
  const auto whole = parse_whole<uint64_t>(text.substr(2), kind == 'x' ? 16 : kind == 'o' ? 8 : 2);
  return whole && *whole <= INT64_MAX ? sign * static_cast<double>(*whole) : NAN;
}

std::optional<uint32_t> address_of(std::string_view text) {
  if (text.size() > 15 || std::ranges::count(text, '.') != 3) return {};
  uint32_t address = 0;
  for (int part = 0; part < 4; ++part) {
    const std::string_view digits = take_until(text, '.');
    const auto byte = parse_whole<uint8_t>(digits);
    if (!byte || digits.size() > 3) return {};
    address = address << 8U | *byte;
  }
  return address;
}

/// Takes "Z", "+01:00" or "-0130" from the end of a time.
std::string_view take_zone(std::string_view& text) {
  const auto has_sign = [&](size_t size) {
    return text.size() > size && contains(std::string_view("+-"), text[text.size() - size]);
  };
  size_t size = text.ends_with('Z') ? 1 : 0;
  if (has_sign(6) && text[text.size() - 3] == ':') size = 6;
  if (has_sign(5) && text.size() >= 24) size = 5;
  const std::string_view zone = text.substr(text.size() - size);
  text.remove_suffix(size);
  return zone;
}

/// RFC 3339, which may end after any of its parts.
std::optional<Timestamp> calendar_time_of(std::string_view text) {
  using namespace std::chrono;
  const std::string_view zone = take_zone(text);
  std::array<unsigned, 6> parts{0, 1, 1, 0, 0, 0};
  for (size_t index = 0; index < parts.size() && (index == 0 || !text.empty()); ++index) {
    if (index > 0 && text[0] != " --T::"[index] && (index != 3 || text[0] != ' ')) return {};
    const size_t first = index == 0 ? 0 : 1;
    const size_t digits = index == 0 ? 4 : 2;
    const auto part = parse_whole<unsigned>(text.substr(first, digits));
    if (!part || text.size() < first + digits) return {};
    parts[index] = *part;
    text.remove_prefix(first + digits);
  }
  const year_month_day date(year(static_cast<int>(parts[0])), month(parts[1]), day(parts[2]));
  if (!date.ok() || parts[3] > 23 || parts[4] > 59 || parts[5] > 60) return {};
  int64_t fraction = 0;
  if (!text.empty()) {
    const auto digits = parse_whole<uint32_t>(text.substr(1));
    if (text[0] != '.' || !digits || text.size() > 10) return {};
    fraction = *digits;
    for (size_t size = text.size(); size < 10; ++size) fraction *= 10;
  }
  auto time = sys_days(date) + hours(parts[3]) + minutes(parts[4]) + seconds(parts[5]);
  if (zone.size() > 1) {
    const auto hour = parse_whole<uint8_t>(zone.substr(1, 2));
    const auto minute = parse_whole<uint8_t>(zone.substr(zone.size() - 2));
    if (!hour || !minute) return {};
    time -= (zone[0] == '-' ? -1 : 1) * (hours(*hour) + minutes(*minute));
  }
  return from_nanoseconds(clamped(time.time_since_epoch().count() * 1e9L + fraction));
}

/// Its size tells its unit.
std::optional<Timestamp> unix_time_of(std::string_view text) {
  if (!parse_number(text)) return {};
  long double number = std::strtold(std::string(text).c_str(), nullptr);
  for (int step = 0; step < 3 && std::abs(number) <= INT64_MAX / 1000; ++step) number *= 1000;
  return from_nanoseconds(clamped(std::round(number)));
}

std::string duration_text(int64_t nanoseconds) {
  if (nanoseconds == 0) return "0";
  std::string text = nanoseconds < 0 ? "-" : "";
  int64_t left = std::abs(nanoseconds);
  const bool has_seconds = left >= 1'000'000'000;
  for (const size_t index : {4, 5, 6, 7, 8, 1, 0, 2}) {
    const Unit& unit = duration_units[index];
    const auto size = static_cast<int64_t>(unit.size);
    if (left < size) continue;
    if (unit.name == "s" && has_seconds)
      return text + plain_number(static_cast<double>(left) / 1e9) + 's';
    text += fmt::format("{}{}", left / size, unit.name);
    left %= size;
  }
  return text;
}

int64_t rounded_down(int64_t number, const Bucket& bucket) {
  const int64_t size = std::max<int64_t>(clamped(bucket.size), 1);
  __extension__ const auto moved = static_cast<__int128>(number) + clamped(bucket.offset);
  const auto rest = static_cast<int64_t>(moved % size);
  return clamped(static_cast<long double>(number) - (rest < 0 ? rest + size : rest));
}

std::weak_ordering natural_order(std::string_view left, std::string_view right) {
  const auto take_digits = [](std::string_view& text) {
    const auto end = std::ranges::find_if_not(text, is_digit);
    const std::string_view run(text.begin(), end);
    text.remove_prefix(run.size());
    const std::string_view digits = run.substr(std::min(run.find_first_not_of('0'), run.size()));
    return std::tuple(digits.size(), digits, run.size());
  };
  while (!left.empty() && !right.empty()) {
    if (is_digit(left[0]) != is_digit(right[0])) return is_digit(right[0]) <=> is_digit(left[0]);
    if (is_digit(left[0])) {
      if (const auto order = take_digits(left) <=> take_digits(right); order != 0) return order;
    } else {
      if (left[0] != right[0]) return left.substr(0, 1) <=> right.substr(0, 1);
      left.remove_prefix(1);
      right.remove_prefix(1);
    }
  }
  return left.size() <=> right.size();
}

}  // namespace

std::optional<double> decimal_of(std::string_view text) {
  std::array<char, 27> digits{};
  if (text.size() > digits.size()) return {};
  const bool is_negative = take_minus(text);
  const std::string_view whole = text.substr(0, text.find('.'));
  if (whole.empty() || !is_digit(whole[0]) || (whole[0] == '0' && whole.size() > 1)) return {};
  size_t size = 0;
  for (const char c : text) {
    if (!is_digit(c) && c != '.' && c != '_') return {};
    if (c != '_') digits[size++] = c;
  }
  const auto number = parse_whole<double>({digits.data(), size});
  if (!number || text.ends_with('.')) return {};
  return is_negative ? -*number : *number;
}

std::optional<Duration> duration_of(std::string_view text) {
  const auto amount = amount_of(text, duration_units, true);
  return amount ? std::optional(Duration(*amount)) : std::nullopt;
}

std::optional<Timestamp> time_of(std::string_view text) {
  if (text.size() < 19 || text[4] != '-' || text[16] != ':') return {};
  return calendar_time_of(text);
}

bool looks_numeric(std::string_view text) {
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  if (text.size() == 3 && to_lower(text) == "inf") return true;
  if (text.starts_with('.')) text.remove_prefix(1);
  return !text.empty() && is_digit(text[0]);
}

double number_of(std::string_view text) {
  if (!looks_numeric(text)) return NAN;
  if (const auto number = decimal_of(text)) return *number;
  if (const auto span = duration_of(text)) return static_cast<double>(span->count());
  if (const auto size = amount_of(text, size_units, false)) return static_cast<double>(*size);
  return other_number_of(text);
}

double quantity_of(std::string_view text) {
  if (const double number = number_of(text); !std::isnan(number)) return number;
  if (const auto time = time_of(text)) return static_cast<double>(to_nanoseconds(*time));
  if (const auto address = address_of(text)) return *address;
  return NAN;
}

std::optional<Timestamp> moment_of(std::string_view text, Timestamp now) {
  if (text == "now") return now;
  std::string_view ago = text.substr(text.starts_with("now") ? 3 : 0);
  if (ago.starts_with('+')) ago.remove_prefix(1);
  if (const auto span = duration_of(ago)) return shifted(now, -std::chrono::abs(*span));
  if (const auto time = calendar_time_of(text)) return time;
  return text.starts_with('-') ? std::nullopt : unix_time_of(text);
}

Timestamp end_of_moment(std::string_view text, Timestamp moment) {
  take_zone(text);
  const size_t size = text.size();
  const size_t decimals = size - std::min(text.rfind('.'), size - 1) - 1;
  Duration length = decimals == 3 ? 1ms : decimals == 6 ? 1us : Duration(1);
  if (size != 4 && std::ranges::all_of(text, is_digit)) {
    length = size <= 10 ? 1s : size <= 13 ? 1ms : size <= 16 ? 1us : Duration(1);
  } else if (const auto local = calendar_time_of(text); local && size <= 7) {
    // Well into the next month or year.
    const Timestamp later = shifted(*local, (size == 4 ? 370 : 32) * 24h);
    const Bucket next{.calendar = size == 4 ? Bucket::Calendar::year : Bucket::Calendar::month};
    length = bucket_of(later, next) - *local;
  } else if (local && size <= 19) {
    length = size == 10 ? 24h : size == 13 ? 1h : size == 16 ? 1min : 1s;
  }
  return shifted(moment, length);
}

Timestamp shifted(Timestamp time, Duration by) {
  if (time == Timestamp::min() || time == Timestamp::max()) return time;
  int64_t sum = 0;
  if (!__builtin_add_overflow(to_nanoseconds(time), by.count(), &sum)) return from_nanoseconds(sum);
  return by < Duration() ? Timestamp::min() : Timestamp::max();
}

std::string time_text(Timestamp time) {
  std::string text = format_timestamp(time);
  if (text.size() > 20) text.replace(text.find_last_not_of("0Z") + 1, std::string::npos, "Z");
  return text;
}

double decimal_scale(double number) {
  if (!std::isfinite(number) || number == 0) return 1;
  const std::string text = plain_number(std::abs(number));
  const size_t point = std::min(text.find('.'), text.size());
  const size_t last = text.find_last_not_of('0');
  return std::pow(10, static_cast<double>(last) - static_cast<double>(point) + (last < point));
}

Timestamp bucket_of(Timestamp time, const Bucket& bucket) {
  using namespace std::chrono;
  if (bucket.calendar == Bucket::Calendar::none)
    return from_nanoseconds(rounded_down(to_nanoseconds(time), bucket));
  const Duration offset(clamped(bucket.offset));
  const year_month_day date(floor<days>(shifted(time, offset)));
  const month first = bucket.calendar == Bucket::Calendar::year ? January : date.month();
  const auto day_count = sys_days(date.year() / first / 1).time_since_epoch().count();
  return shifted(from_nanoseconds(clamped(day_count * 864e11L)), -offset);
}

std::string bucket_of(std::string_view text, const Bucket& bucket) {
  if (const auto number = decimal_of(text)) {
    const auto whole = parse_integer(text);
    if (whole && bucket.size == std::floor(bucket.size) &&
        bucket.offset == std::floor(bucket.offset))
      return std::to_string(rounded_down(*whole, bucket));
    const double scale = decimal_scale(bucket.size);
    // A product such as 0.29 * 100 falls just short of the whole number that it stands for.
    const double scaled = std::nextafter((*number + bucket.offset) * scale, INFINITY);
    const double size = std::round(bucket.size * scale);
    const double first = std::floor(scaled / size) * size;
    return plain_number((scale < 1 ? first * std::round(1 / scale) : first / scale) -
                        bucket.offset);
  }
  if (const auto time = time_of(text)) return time_text(bucket_of(*time, bucket));
  if (const auto address = address_of(text)) {
    const auto first = static_cast<uint32_t>(std::max<int64_t>(rounded_down(*address, bucket), 0));
    return fmt::format("{}.{}.{}.{}", first >> 24U, first >> 16U & 255U, first >> 8U & 255U,
                       first & 255U);
  }
  if (const auto span = duration_of(text))
    return duration_text(rounded_down(span->count(), bucket));
  return std::string(text);
}

Ordered Ordered::of(std::string_view text) {
  if (text.empty()) return {};
  if (const auto whole = parse_integer(text))
    return {static_cast<long double>(*whole), text, Rank::number};
  if (const auto whole = parse_count(text))
    return {static_cast<long double>(*whole), text, Rank::number};
  if (const auto time = time_of(text))
    return {static_cast<long double>(to_nanoseconds(*time)), text, Rank::time};
  const double number = number_of(text);
  return std::isnan(number) ? Ordered{0, text, Rank::text} : Ordered{number, text, Rank::number};
}

std::weak_ordering Ordered::operator<=>(const Ordered& other) const {
  if (rank != other.rank) return rank <=> other.rank;
  if (number < other.number) return std::weak_ordering::less;
  if (number > other.number) return std::weak_ordering::greater;
  return rank == Rank::bytes ? text <=> other.text : natural_order(text, other.text);
}

std::string label_of(std::string_view stream, std::string_view label) {
  // Each label follows a brace or a comma.
  while (!stream.empty()) {
    stream.remove_prefix(1);
    const std::string_view name = take_until(stream, '=');
    auto value = take_literal(stream);
    if (!value || name == label) return std::move(value).value_or("");
  }
  return "";
}

std::string stream_id_of(std::string_view stream) {
  return fmt::format("{:016x}{:016x}", checksum(stream, 1), checksum(stream, 2));
}

}  // namespace weir::logsql
