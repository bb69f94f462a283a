#include "actors/plugins/common/plugin.hpp"

namespace weir {
namespace {

Plugin retrying(std::string name, std::string summary, IfAbsent max_attempts) {
  std::vector<Option> options{
      count_option("max_attempts", "Tries before the events become dead letters.",
                   std::move(max_attempts), {1}),
      duration_option("initial_backoff", "The longest first wait; it doubles each time.", "100ms",
                      {1ms}),
      duration_option("max_backoff", "The longest wait of all.", "5s", {1ms, 24h}),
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
      {});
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
