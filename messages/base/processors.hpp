#pragma once

#include <sched.h>

namespace weir {

/// Those that this process may run on, which can be far fewer than the machine's.
inline unsigned processors() {
  cpu_set_t allowed;
  return ::sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

}  // namespace weir
