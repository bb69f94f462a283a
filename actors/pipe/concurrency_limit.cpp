#include "actors/pipe/concurrency_limit.hpp"

#include <algorithm>
#include <utility>

namespace weir {
namespace {

/// Scheduling alone can multiply a latency that is shorter than this.
constexpr Duration latency_noise = 10ms;
/// Or a destination that takes only so many at once would be refusing all the time.
constexpr Duration pause_after_refusal = 1s;

}  // namespace

void ConcurrencyLimit::on_success(Instant sent, Instant now, uint64_t in_flight) {
  round_.reached_limit = round_.reached_limit || in_flight >= value_;
  // An older request says nothing about the present limit.
  if (sent < round_.start) return;
  round_.total_latency += now - sent;
  if (++round_.answers >= value_) end_round(now);
}

void ConcurrencyLimit::end_round(Instant now) {
  const Round round = std::exchange(round_, {now});
  const Duration latency = round.total_latency / static_cast<int64_t>(round.answers);
  // A request that is alone waits behind none of ours, so a lasting change is learnt here.
  baseline_ = value_ == 1 ? latency : std::min(baseline_, latency);
  if (latency > 2 * baseline_ + latency_noise) {
    value_ = value_ * 3 / 4;
    doubles_until_ = value_ == 1 ? most_ : value_;
  } else if (round.reached_limit && now >= grows_from_) {
    value_ = std::min(most_, std::clamp(doubles_until_, value_ + 1, 2 * value_));
  }
}

void ConcurrencyLimit::on_refusal(Instant now) {
  // Refusing a single request is an outage, which says nothing about the destination's capacity.
  doubles_until_ = value_ == 1 ? most_ : value_ / 2;
  value_ = std::max<uint64_t>(value_ / 2, 1);
  grows_from_ = now + pause_after_refusal;
  round_ = {now};
}

}  // namespace weir
