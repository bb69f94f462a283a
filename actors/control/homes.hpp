#pragma once

#include "config/config.hpp"
#include "messages/model/control/bus_event.hpp"

namespace weir {

/// The controller's decisions on where streams are merged and mirrored, as the events that bring
/// the topology up to date. A primary is moved only by `promote`, unless it is forgotten and has no
/// mirror.
BusEvents decide_homes(const Topology& topology, Homes known, const TransportPlan& plan,
                       Timestamp now);

/// The sites that should each have a mirror. After a promotion, the site that merged takes the
/// place of the one that now does.
std::multiset<std::string> mirror_sites(const MergePlan& plan, const std::string& primary_site);

}  // namespace weir
