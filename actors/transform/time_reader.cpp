#include "actors/transform/time_reader.hpp"

#include <re2/re2.h>

#include <filesystem>

#include "messages/base/text.hpp"
#include "messages/base/units.hpp"

namespace weir {
namespace {

/// No text fits two of them in different ways, so the order in which they are tried is free.
constexpr auto common_forms = std::to_array<std::string_view>(
    {"%Y-%m-%d%K%J",     "%b %d %H:%M%J",   "%b %d %H:%M:%F%J", "%b %d %I:%M:%F %p%J",
     "%b %d %I:%M %p%J", "%d/%b/%Y%K%J",    "%Y/%m/%d%K%J",     "%d.%m.%Y%K%J",
     "%Y.%m.%d%K%J",     "%Y-%b-%d%K%J",    "%Y年%m月%d日%K%J", "%d %b %Y%K%J",
     "%d-%b-%Y%K%J",     "%b %d, %Y%K%J",   "%b %d %Y%K%J",     "%b %d %H:%M:%F%J %Y",
     "%Y%m%d%K%J",       "%Y%m%dT%H%M%F%J", "%Y%m%dT%H%M%J",    "%Y%m%d %H%M%F%J",
     "%Y%m%d-%H%M%F%J",  "%Y%m%d_%H%M%F%J", "%Y%m%d-%H%M"});

/// Seconds, milli-, micro- or nanoseconds since 1970, told apart by their size.
std::optional<Timestamp> since_1970(std::string_view text) {
  const std::string_view whole = text.substr(0, text.find('.'));
  if (whole.size() < 9 || whole.size() > 19 || whole.size() % 3 == 2) return std::nullopt;
  const size_t digits = 9 + whole.size() % 3;
  const auto seconds = parse_count(whole.substr(0, digits));
  if (!seconds || *seconds > 9'000'000'000) return std::nullopt;
  int64_t nanoseconds = 0;
  int64_t unit = 1'000'000'000;
  for (size_t at = digits; at < text.size(); ++at) {
    if (at == whole.size()) continue;
    if (!is_digit(text[at])) return std::nullopt;
    nanoseconds += (text[at] - '0') * (unit /= 10);
  }
  return Timestamp(static_cast<int64_t>(*seconds) * 1s + Duration(nanoseconds));
}

/// 31/01/2026 and 01/31/2026. A date that could be either is refused.
Result<TimeParts> with_year_last(std::string_view text) {
  for (const auto& [day_first, month_first] :
       {std::pair{"%d/%m/%Y%K%J", "%m/%d/%Y%K%J"}, {"%d-%m-%Y%K%J", "%m-%d-%Y%K%J"}}) {
    const auto one = match_time(day_first, text);
    const auto other = match_time(month_first, text);
    if (one && other && one->day != other->day) {
      return fail(Code::invalid,
                  "the day and the month in {} could be either way round; give "
                  "'formats', such as '%d/%m/%Y %H:%M'",
                  quote(text));
    }
    if (one || other) return one ? *one : *other;
  }
  return fail(Code::not_found, "");
}

std::string_view without_weekday(std::string_view text) {
  if (text.empty() || text[0] <= '9') return text;
  const size_t end = std::min(text.find_first_of(", "), text.size());
  if (!match_time("%a", text.substr(0, end))) return text;
  return text.substr(std::min(text.find_first_not_of(", ", end), text.size()));
}

/// On the day that `date` gives.
Result<Timestamp> instant_on(cctz::civil_day date, const TimeParts& parts,
                             const cctz::time_zone& zone, Timestamp now) {
  // A timestamp holds no others.
  if (date.year() < 1678 || date.year() > 2261) return fail(Code::not_found, "");
  const auto civil =
      cctz::civil_second(date) + (parts.hour * 3600 + parts.minute * 60 + parts.second);
  if (parts.offset)
    return Timestamp((civil - cctz::civil_second()) * 1s) - *parts.offset + parts.fraction;
  const auto found = zone.lookup(civil);
  if (parts.zone.empty() || parts.zone.find('/') != std::string_view::npos) {
    // In the hour that a zone repeats, a line that arrives at once shows which one is meant.
    const bool second_time = found.kind == cctz::time_zone::civil_lookup::REPEATED &&
                             now > found.post - 30min && now < found.post + 30min;
    return Timestamp(second_time ? found.post : found.pre) + parts.fraction;
  }
  for (const auto meant : {found.pre, found.post}) {
    if (zone.lookup(meant).abbr == parts.zone) return Timestamp(meant) + parts.fraction;
  }
  return fail(Code::invalid, "{} names more than one zone; give 'zone', such as Europe/Berlin",
              quote(parts.zone));
}

Result<Timestamp> instant_in(cctz::year_t year, const TimeParts& parts, const cctz::time_zone& zone,
                             Timestamp now) {
  const cctz::civil_day date(year, parts.month.value_or(1), parts.day.value_or(1));
  if (date.year() != year || date.month() != parts.month.value_or(date.month()))
    return fail(Code::not_found, "");
  return instant_on(date, parts, zone, now);
}

}  // namespace

std::optional<cctz::time_zone> zone_named(const std::string& name) {
  static const RE2 offset(R"(([+-])(\d\d):?([0-5]\d))");
  std::string sign;
  int hours = 0;
  int minutes = 0;
  if (RE2::FullMatch(name, offset, &sign, &hours, &minutes) && hours < 24)
    return cctz::fixed_time_zone((sign == "-" ? -1 : 1) * (hours * 1h + minutes * 1min));
  cctz::time_zone zone;
  // The library would take a path too.
  const bool plain = !name.starts_with('/') && name.find_first_of(".:") == std::string::npos;
  return plain && cctz::load_time_zone(name, &zone) ? std::optional(zone) : std::nullopt;
}

TimeReader::TimeReader(const std::string& zone, const std::vector<std::string>& formats)
    : zone_(zone_named(zone).value()) {
  for (const std::string& format : formats) formats_.push_back(compile_time_format(format).value());
}

Result<cctz::time_zone> TimeReader::zone_of(const TimeParts& parts) {
  if (parts.offset || parts.zone.find('/') == std::string_view::npos) return zone_;
  if (auto& [name, zone] = last_named_; name != parts.zone) {
    name = parts.zone;
    // The library remembers every name that it is asked for.
    std::error_code ignored;
    const bool exists = std::filesystem::is_regular_file("/usr/share/zoneinfo/" + name, ignored);
    zone = exists ? zone_named(name) : std::nullopt;
  }
  if (last_named_.second) return *last_named_.second;
  return fail(Code::invalid, "there is no time zone " + quote(parts.zone));
}

Result<Timestamp> TimeReader::instant_of(const TimeParts& parts, Timestamp now) {
  if (parts.since_1970) return Timestamp(*parts.since_1970 + parts.fraction);
  WEIR_LET(zone, zone_of(parts));
  if (parts.year) return instant_in(*parts.year, parts, zone, now);
  // Logs are rarely from the future, but clocks differ.
  const bool dated = parts.month || parts.day;
  const Timestamp latest = now + (dated ? 30 * 24h : 1h);
  const cctz::civil_day last(cctz::convert(latest, zone));
  Result<Timestamp> outcome = fail(Code::not_found, "");
  for (int back = dated ? 0 : -1; back <= (dated ? 1 : 2); ++back) {
    auto time = dated ? instant_in(last.year() - back, parts, zone, now)
                      : instant_on(last - back, parts, zone, now);
    if (time && *time < latest) return time;
    if (!time && time.error().code != Code::not_found) outcome = std::move(time);
  }
  return outcome;
}

Result<Timestamp> TimeReader::guess(std::string_view text, Timestamp now) {
  if (text.size() >= 10 &&
      std::ranges::all_of(text, [](char c) { return is_digit(c) || c == '.'; })) {
    const auto counted = since_1970(text);
    // 202601020304 could be either, and the reading that is nearer is the likely one.
    for (const char* form : {"%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%F", "%Y%m%d%H%M%S%f"}) {
      if (counted && !text.starts_with("20")) break;
      const auto parts = match_time(form, text);
      auto time = parts ? instant_of(*parts, now) : fail(Code::not_found, "");
      if (time && (!counted || abs(*time - now) < abs(*counted - now))) return time;
    }
    // As nanoseconds, it would be before 2002.
    if (counted && std::min(text.find('.'), text.size()) == 18) {
      return fail(Code::invalid,
                  quote(text) + " may be .NET ticks or a Windows FILETIME, which are not read");
    }
    if (counted) return *counted;
  }
  if (const auto counted = text.size() == 9 ? since_1970(text) : std::nullopt) return *counted;
  text = without_weekday(text);
  for (size_t i = 0; i < common_forms.size(); ++i) {
    const size_t index = (last_form_ + i) % common_forms.size();
    if (const auto parts = match_time(common_forms.at(index), text)) {
      last_form_ = index;
      return instant_of(*parts, now);
    }
  }
  WEIR_LET(parts, with_year_last(text));
  return instant_of(parts, now);
}

Result<Timestamp> TimeReader::read(std::string_view text, Timestamp now) {
  text = trim(text);
  if (formats_.empty()) {
    auto time = guess(text, now);
    if (time || time.error().code != Code::not_found) return time;
  }
  std::optional<Error> doubt;
  for (const std::string& format : formats_) {
    const auto parts = match_time(format, text);
    if (!parts) continue;
    auto time = instant_of(*parts, now);
    if (time) return time;
    if (time.error().code != Code::not_found) doubt = time.error();
  }
  if (doubt) return fail(*doubt);
  return fail(Code::invalid, "{} is not a time {}", quote(text),
              formats_.empty() ? "in a known form; give 'formats'" : "in any of the 'formats'");
}

Option TimeReader::zone_option() {
  return text_option(
      "zone", "Of times that name none: `Europe/Berlin`, `+05:30` or `localtime`.", "UTC",
      [](std::string_view name) -> Result<> {
        if (zone_named(std::string(name))) return {};
        return fail(Code::invalid,
                    "there is no time zone {}; write it like Europe/Berlin or +05:30", quote(name));
      });
}

}  // namespace weir
