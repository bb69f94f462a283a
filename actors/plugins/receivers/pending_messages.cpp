#include "actors/plugins/receivers/pending_messages.hpp"

#include <algorithm>

namespace weir {
namespace {

constexpr uint64_t most_bytes = 32 * mib;
constexpr uint64_t fewest_calls = 4;
/// Older calls do not count, so that stalled ones keep nobody out.
constexpr Duration counted_for = 2s;

}  // namespace

Result<uint64_t> PendingMessages::expect(const std::shared_ptr<GrpcServerCall>& call, Instant now) {
  const uint64_t most_calls = std::max(fewest_calls, most_bytes / likely_bytes_);
  if (awaited_.size() >= most_calls &&
      std::prev(awaited_.end(), static_cast<ptrdiff_t>(most_calls))->second.since >
          now - counted_for)
    return fail(Code::unavailable, "too many requests are arriving at once");
  awaited_[next_ticket_] = {now, call};
  return next_ticket_++;
}

bool PendingMessages::arrived(uint64_t ticket, uint64_t bytes) {
  if (bytes > 0) likely_bytes_ = std::max(bytes, likely_bytes_ - likely_bytes_ / 4);
  return awaited_.erase(ticket) > 0;
}

std::vector<std::weak_ptr<GrpcServerCall>> PendingMessages::expire(Instant limit) {
  std::vector<std::weak_ptr<GrpcServerCall>> expired;
  while (!awaited_.empty() && awaited_.begin()->second.since < limit)
    expired.push_back(awaited_.extract(awaited_.begin()).mapped().call);
  return expired;
}

}  // namespace weir
