#pragma once

namespace weir::cli {

/// From now on SIGINT and SIGTERM only set `interrupted`, and a second one ends the process.
void catch_interrupts();
void release_interrupts();
bool interrupted();

}  // namespace weir::cli
