#pragma once

#include <chrono>
#include <cstdint>

namespace weir {

using Duration = std::chrono::nanoseconds;

/// Wall-clock time, for what is stored or shown. It can jump.
using Timestamp = std::chrono::sys_time<Duration>;

/// Monotonic time, for deadlines and rates.
using Instant = std::chrono::steady_clock::time_point;

using std::chrono_literals::operator""h;
using std::chrono_literals::operator""min;
using std::chrono_literals::operator""s;
using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""us;

/// Longer than any data lives, yet safe to add to or subtract from a time point.
inline constexpr Duration forever = std::chrono::hours(100 * 365 * 24);

/// The most milliseconds since 1970 that a `Timestamp` can hold.
inline constexpr int64_t latest_milliseconds = INT64_MAX / 1'000'000;

inline Timestamp from_nanoseconds(int64_t since_1970) { return Timestamp(Duration(since_1970)); }
inline int64_t to_nanoseconds(Timestamp time) { return time.time_since_epoch().count(); }
inline double to_seconds(Duration span) { return std::chrono::duration<double>(span).count(); }

}  // namespace weir
