#pragma once

#include "actors/runtime/watched.hpp"
#include "messages/model/control/bus_state.hpp"

namespace weir {

/// Keeps those of the homes in `events` that are later than the known ones.
void learn_homes(const Watched<Homes>& homes, const BusEvents& events);

/// The writing end of a node's copy of the bus's topics, and of what is derived from that.
struct BusReplica {
  void replace(const BusState& known) const;

  Watched<BusState> bus_state;
  Watched<Topology> topology;
  Watched<Tenants> tenants;
  Watched<Homes> homes;
  Watched<TenantQuotas> quotas;
};

}  // namespace weir
