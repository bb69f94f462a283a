#pragma once

#include <cstdint>

#include "messages/base/time.hpp"

namespace weir {

/// How many requests a destination may have in flight.
///
/// It starts at one, and changes after each round: as many answers as the limit. It grows if it was
/// reached, by doubling until the destination first pushes back and then by one. It shrinks by a
/// quarter if latency has doubled, since requests then only queue there. A refusal halves it.
class ConcurrencyLimit {
 public:
  explicit ConcurrencyLimit(uint64_t most) : most_(most), doubles_until_(most) {}

  [[nodiscard]] uint64_t value() const { return value_; }

  /// `in_flight` includes the request that was answered.
  void on_success(Instant sent, Instant now, uint64_t in_flight);
  /// Also for a timeout. Requests that fail together count once.
  void on_refusal(Instant now);

 private:
  struct Round {
    Instant start;
    uint64_t answers = 0;
    Duration total_latency{};
    bool reached_limit = false;
  };

  void end_round(Instant now);

  uint64_t most_;
  uint64_t value_ = 1;
  uint64_t doubles_until_;
  Instant grows_from_;
  Duration baseline_{};  ///< The least mean latency of a round, since the limit was last one.
  Round round_;
};

}  // namespace weir
