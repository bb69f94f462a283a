#pragma once

#include "nodes/assembly/node_options.hpp"

namespace weir {

/// Runs a node until SIGTERM or SIGINT, or until it has drained; SIGHUP reloads its config. Call it
/// before any thread is started. `Code::invalid` means that the config is wrong.
Result<> run_node(const NodeOptions& options);

}  // namespace weir
