#pragma once

#include "config/config.hpp"
#include "messages/model/control/bus_event.hpp"

namespace weir {

/// The controller's decisions on where streams are merged and mirrored, as the events that bring
/// the topology up to date. A primary is moved only by `promote`, unless it is forgotten and has no
/// mirror.
BusEvents decide_homes(const Topology& topology, Homes known, const TransportPlan& plan,
                       Timestamp now);

}  // namespace weir
