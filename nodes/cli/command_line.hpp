#pragma once

#include "nodes/cli/flags.hpp"
#include "nodes/cli/usage.hpp"

namespace weir::cli {

/// The flags, or else the exit code once help or an error has been printed.
tl::expected<Flags, int> parse_command_line(int argc, char** argv);

/// Every command, as `--help` knows it.
Usage describe_command_line();

}  // namespace weir::cli
