#include "actors/replication/wan.hpp"

namespace weir {

std::pair<std::string, uint64_t> Wan::limit_for(const std::string& node) const {
  const auto topology = mesh_->topology.get();
  const Member* member = topology->find(node);
  const std::string& here = mesh_->setup().self.site;
  if (member == nullptr || member->site == here) return {here, 0};
  const auto plan = mesh_->transport.get();
  for (const LinkLimit& limit : plan->limits) {
    if ((limit.from.empty() || limit.from == member->site) &&
        (limit.to.empty() || limit.to == here))
      return {member->site, limit.bytes_a_second};
  }
  return {member->site, 0};
}

uint64_t Wan::read_bytes(const std::string& node) const {
  const uint64_t rate = limit_for(node).second;
  return rate == 0 ? window_bytes : std::min(window_bytes, rate / 4);
}

Duration Wan::took(const std::string& node, const Chunk& chunk, Instant now) {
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

std::set<StreamName> streams_of(const Mesh& mesh, const Home& home, Tier tier) {
  std::set<StreamName> streams{{home.stream, std::string(default_tenant), tier}};
  const std::string ending = '/' + home.stream;
  const auto topology = mesh.topology.get();
  for (const Member* node : topology->nodes()) {
    for (const std::string& name : node->streams) {
      if (name.ends_with(ending) && !is_internal(name))
        streams.insert({home.stream, name.substr(0, name.size() - ending.size()), tier});
    }
  }
  const auto inventory = mesh.stores().inventory.get();
  for (const StreamName& own : *inventory) {
    if (own.name == home.stream) streams.insert({own.name, own.tenant, tier});
  }
  return streams;
}

}  // namespace weir
