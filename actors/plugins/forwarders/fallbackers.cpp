#include "actors/plugins/forwarders/fallbackers.hpp"

namespace weir {
namespace {

constexpr auto one_millisecond = one_second / 1000;

Plugin retrying(std::string name, std::string summary, std::optional<std::string> max_attempts) {
  std::vector<Option> options{
      {.name = "max_attempts",
       .type = Option::Type::count,
       .summary = "Tries before the events become dead letters.",
       .fallback = std::move(max_attempts),
       .least = 1},
      {.name = "initial_backoff",
       .type = Option::Type::duration,
       .summary = "The longest first wait; it doubles each time.",
       .fallback = "100ms",
       .least = one_millisecond},
      {.name = "max_backoff",
       .type = Option::Type::duration,
       .summary = "The longest wait of all.",
       .fallback = "5s",
       .least = one_millisecond,
       .most = 86'400 * one_second},
  };
  return {{PluginRole::fallbacker, std::move(name), std::move(summary), std::move(options)},
          FallbackerMaker([](const Setting& given) {
            return FallbackPolicy{given["initial_backoff"].duration(),
                                  given["max_backoff"].duration(), given["max_attempts"].number};
          })};
}

}  // namespace

Plugin retry_fallbacker() {
  return retrying(
      "retry",
      "Tries again for ever, unless `max_attempts` is given. An event that the destination "
      "rejects becomes a dead letter.",
      std::nullopt);
}

Plugin dead_letter_fallbacker() {
  return retrying("dead_letter",
                  "Tries a few times, then keeps the events as dead letters and goes on.", "3");
}

Plugin none_fallbacker() {
  return {{PluginRole::fallbacker, "none", "Tries once, then drops the events and counts them."},
          FallbackerMaker(
              [](const Setting&) { return FallbackPolicy{.max_attempts = 1, .keeps = false}; })};
}

}  // namespace weir
