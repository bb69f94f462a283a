#pragma once

#include <compare>
#include <optional>

#include "messages/base/number_text.hpp"
#include "messages/logsql/query.hpp"

/// Every value is a text. This is how one is read as something else, and written back.
namespace weir::logsql {

/// "-1_000.5", without an exponent or a needless zero in front.
std::optional<double> decimal_of(std::string_view text);
/// "1h30m", "1.5s" or "-2w".
std::optional<Duration> duration_of(std::string_view text);
/// RFC 3339, in UTC if it has no zone.
std::optional<Timestamp> time_of(std::string_view text);
/// A number in any notation, a duration in nanoseconds or a size in bytes; or else NaN.
double number_of(std::string_view text);
/// As `number_of`, and also a time in nanoseconds or an IPv4 address.
double quantity_of(std::string_view text);
/// Whether it starts as a number does.
bool looks_numeric(std::string_view text);

/// A time as queries and routes take it: "now", "5m" ago, "2026-01", RFC 3339, or a count of
/// seconds, milliseconds, microseconds or nanoseconds since 1970.
std::optional<Timestamp> moment_of(std::string_view text, Timestamp now);
/// The end of the year, day, second or the like that `text` names, which begins at `moment`.
Timestamp end_of_moment(std::string_view text, Timestamp moment);
/// It stops at the ends of time, and these stay where they are.
Timestamp shifted(Timestamp time, Duration by);

/// RFC 3339 in UTC, without zeros at the end of the fraction.
std::string time_text(Timestamp time);

/// The power of ten that makes `number` whole, with no zero at its end.
double decimal_scale(double number);

Timestamp bucket_of(Timestamp time, const Bucket& bucket);
/// Rounds a number, time, IPv4 address or duration down. Any other text stays.
std::string bucket_of(std::string_view text, const Bucket& bucket);

/// A value's place in the order of `sort`, `min`, `max` and `quantile`: the empty one, numbers,
/// times, and then texts, in which runs of digits count as numbers.
struct Ordered {
  enum class Rank : uint8_t { empty, number, time, text, bytes };

  static Ordered of(std::string_view text);
  std::weak_ordering operator<=>(const Ordered& other) const;

  long double number = 0;  ///< It holds any 64 bits.
  std::string_view text;
  Rank rank = Rank::empty;
};

/// The value of a label in a `_stream`.
std::string label_of(std::string_view stream, std::string_view label);
/// The `_stream_id` of a `_stream`.
std::string stream_id_of(std::string_view stream);

}  // namespace weir::logsql
