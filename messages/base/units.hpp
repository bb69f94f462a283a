#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "messages/base/result.hpp"
#include "messages/base/time.hpp"

namespace weir {

inline constexpr uint64_t kib = 1024;
inline constexpr uint64_t mib = 1024 * kib;
inline constexpr uint64_t gib = 1024 * mib;

/// Reads the whole of `text` as a number. An integer may be given a base.
template <class Number>
std::optional<Number> parse_whole(std::string_view text, auto... base) {
  Number value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value, base...);
  return error == std::errc() && stop == end ? std::optional(value) : std::nullopt;
}

inline auto parse_count(std::string_view text) { return parse_whole<uint64_t>(text); }
inline auto parse_integer(std::string_view text) { return parse_whole<int64_t>(text); }
/// Only a finite one.
std::optional<double> parse_number(std::string_view text);

/// Reads "512", "64KiB" or "1.5 GB". KB, MB and GB are powers of ten.
Result<uint64_t> parse_size(std::string_view text);

/// Reads "100ms", "1.5s", "1h30m", "7d" or "never".
Result<Duration> parse_duration(std::string_view text);

/// Reads an RFC 3339 time such as "2026-01-31T12:00:00Z". The zone is required.
Result<Timestamp> parse_timestamp(std::string_view text);

/// Reads a time as people give it to a command: "now", a time ago such as "10m" or "-10m", or an
/// RFC 3339 time, of which the zone, the seconds or the whole time of day may be left out for UTC.
Result<Timestamp> parse_moment(std::string_view text, Timestamp now);

/// Rounded for people: "1.5MiB".
std::string format_size(uint64_t bytes);

/// Rounded for people: "250ms", "1.5s", "48h".
std::string format_duration(Duration span);

/// RFC 3339 in UTC, with as many groups of three fractional digits as the time needs.
std::string format_timestamp(Timestamp time);

}  // namespace weir
