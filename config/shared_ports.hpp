#pragma once

#include "config/config.hpp"
#include "config/problems.hpp"

/// What follows from several pipes of one node receiving on one port.
namespace weir {

/// A port has one `tls`, so all that describe it must agree.
void check_ports_agree(const Config& config, Problems& problems);

/// A sentence for each pipe that, once full, stops others that take the same input.
std::vector<std::string> describe_shared_input(const Config& config);

}  // namespace weir
