#pragma once

#include "actors/runtime/watched.hpp"
#include "config/config.hpp"
#include "messages/model/control/topology.hpp"

namespace weir {

/// What `placement` goes by, as one node knows it. It can only be read. Thread-safe.
struct ClusterView {
  [[nodiscard]] const std::string& name() const { return self.name; }

  /// Whether the node is at another site.
  [[nodiscard]] bool is_far(const std::string& node) const {
    const auto known = topology.get();
    const Member* member = known->find(node);
    return member != nullptr && member->site != self.site;
  }

  Profile self;            ///< As the node was started.
  bool clustered = false;  ///< False for a node that is no broker and joins none.
  Watched<const Topology> topology;
  /// The latest that this node has heard of, from the broker or from any other node.
  Watched<const Homes> homes;
  Watched<const TransportPlan> transport;
};

}  // namespace weir
