#pragma once

#include <string>

#include "nodes/admin/health.hpp"

namespace weir::admin {

/// The node's metrics in Prometheus's text format.
std::string render_metrics(const HealthDeps& node, Probe& rpc);

}  // namespace weir::admin
