#pragma once

#include "sim/fuzz/parser_trial.hpp"

namespace weir::fuzz {

/// What every node reads: batches, its config, and its RPC port.
std::vector<Subject> node_subjects();

}  // namespace weir::fuzz
