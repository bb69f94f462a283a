#pragma once

#include <fmt/core.h>
#include <tl/expected.hpp>

#include <chrono>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace weir {

/// What went wrong, at the grain that callers branch on.
enum class Code : uint8_t {
  unavailable,  ///< The other side is down, or refuses us for now.
  interrupted,  ///< An actor restarted on the way. Says nothing about the data or its destination.
  full,         ///< A disk, a quota or the memory budget has no room.
  stale,        ///< The caller's view is out of date; it must look again.
  damaged,      ///< Stored bytes fail their checks.
  denied,       ///< The other side refuses our credentials, or we refuse its.
  not_found,
  invalid,  ///< The input itself is bad.
  internal,
  lease_lost,  ///< What a group's member commits has since been given to another.
  gave_up,     ///< A supervisor has ended, because one of its children keeps crashing.
};

/// What the caller should do next.
enum class Remedy : uint8_t { retry, reject, fatal };

/// What in a request may have caused a failure that may as well be the destination's own.
enum class LikelyCause : uint8_t {
  none,
  size,     ///< It ran out of time or room, which a smaller request might not.
  content,  ///< It was refused as bad, as a proxy or a wrong key may have every request refused.
  unknown,  ///< It failed, and no cause was given.
  kind,     ///< The destination may have no service for this kind of event.
};

/// What a destination has said about sending again.
struct RetryAdvice {
  std::chrono::nanoseconds wait{};  ///< Not before this has passed.
  uint64_t discarded = 0;           ///< Never: it has taken all events but so many, unnamed.
  bool final = false;               ///< Never, not even in parts.
  LikelyCause likely_cause = LikelyCause::none;  ///< Of an error whose remedy is to retry.
};

struct Error {
  Code code = Code::internal;
  std::string message;
  RetryAdvice advice;

  [[nodiscard]] Remedy remedy() const;

  /// The same error, with `context` in front of its message.
  [[nodiscard]] Error within(std::string_view context) const;
};

template <class T = void>
using Result = tl::expected<T, Error>;
using Failure = tl::unexpected<Error>;

inline Failure fail(Error error) { return Failure(std::move(error)); }
inline Failure fail(Code code, std::string message) { return fail({code, std::move(message)}); }

template <class First, class... More>
Failure fail(Code code, fmt::format_string<First, More...> format, First&& first, More&&... more) {
  return fail(code, fmt::format(format, std::forward<First>(first), std::forward<More>(more)...));
}

/// Describes `errno` as the outcome of `action`, such as "cannot open out.log".
Error os_error(std::string_view action);

/// Ends the actor that throws it, with this error for its supervisor.
struct Fault : std::runtime_error {
  explicit Fault(const Error& error) : std::runtime_error(error.message), code(error.code) {}

  Code code;
};

/// Throws if an invariant is broken, in release builds too. That ends the actor it happens in.
void require(bool invariant, const char* what);

/// Whether `parse` takes the text, and if not, why.
template <auto parse>
Result<> check_by(std::string_view text) {
  return parse(text).map([](const auto&) {});
}

}  // namespace weir

/// Returns from the enclosing function if `expression` holds an error.
#define WEIR_TRY(expression)                                 \
  do {                                                       \
    if (auto&& weir_outcome = (expression); !weir_outcome) { \
      return ::weir::fail(std::move(weir_outcome.error()));  \
    }                                                        \
  } while (false)

/// Declares `name` as the value of `expression`, or returns its error.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define WEIR_LET(name, expression)                                           \
  auto name##_result = (expression);                                         \
  if (!name##_result) return ::weir::fail(std::move(name##_result.error())); \
  auto& name = *name##_result
// NOLINTEND(bugprone-macro-parentheses)
