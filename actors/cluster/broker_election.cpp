#include "actors/cluster/broker_election.hpp"

namespace weir {

std::optional<BrokerContact> broker_in(const EtcdView& etcd) {
  const auto broker = unpack<BrokerContact>(etcd.at(etcd_keys::broker).value);
  return broker && !broker->name.empty() ? std::optional(*broker) : std::nullopt;
}

size_t candidates_before(const Profile& self, const std::string& replaced, const Topology& topology,
                         const EtcdView& etcd) {
  const auto rank = [site = topology.site_of(replaced)](const Profile& node) {
    return std::tuple(!node.has_role("broker"), node.site != site, node.name);
  };
  return std::ranges::count_if(topology.nodes(), [&](const Member* node) {
    return may_be_broker(*node) && node->name != replaced && !node->draining &&
           is_alive(etcd, {node->name, node->id}) && rank(*node) < rank(self);
  });
}

bool is_outnumbered(const Topology& topology, const EtcdView& etcd) {
  int lead_among_living = 0;
  int lead = 0;
  bool has_rival = false;
  for (const Member* node : topology.nodes()) {
    const bool is_lost = node->state == MemberState::suspended;
    const int vote = is_lost ? -1 : node->is_up() ? 1 : 0;
    lead += vote;
    if (!is_alive(etcd, {node->name, node->id})) continue;
    lead_among_living += vote;
    has_rival = has_rival || (is_lost && may_be_broker(*node));
  }
  return has_rival && std::pair(lead_among_living, lead) < std::pair(0, 0);
}

}  // namespace weir
