#include "actors/replication/site_throttle.hpp"

namespace weir {

std::pair<std::string, uint64_t> SiteThrottle::limit_for(const std::string& node) const {
  const auto topology = cluster_.topology.get();
  const Member* member = topology->find(node);
  const std::string& here = cluster_.self.site;
  if (member == nullptr || member->site == here) return {here, 0};
  const auto plan = cluster_.transport.get();
  for (const LinkLimit& limit : plan->limits) {
    if ((limit.from.empty() || limit.from == member->site) &&
        (limit.to.empty() || limit.to == here))
      return {member->site, limit.bytes_a_second};
  }
  return {member->site, 0};
}

uint64_t SiteThrottle::read_bytes(const std::string& node) const {
  const uint64_t rate = limit_for(node).second;
  return rate == 0 ? window_bytes : std::min(window_bytes, rate / 4);
}

Duration SiteThrottle::took(const std::string& node, const Chunk& chunk, Instant now) {
  // Time that has passed may be used up to this much, or each round trip would be lost to the cap.
  constexpr Duration burst = 250ms;
  const auto [site, rate] = limit_for(node);
  if (rate == 0) return {};
  const std::lock_guard lock(mutex_);
  Instant& free_at = free_at_[site];
  free_at = std::max(free_at, now - burst) +
            Duration(static_cast<int64_t>(1e9 * static_cast<double>(stored_flow(chunk).bytes) /
                                          static_cast<double>(rate)));
  return std::max(free_at - now, Duration());
}

Flow stored_flow(const Chunk& chunk) {
  uint64_t bytes = 0;
  for (const Entry& entry : chunk.entries) bytes += entry.batch ? entry.batch->bytes().size() : 0;
  return {chunk.end() - chunk.from.offset, bytes};
}

}  // namespace weir
