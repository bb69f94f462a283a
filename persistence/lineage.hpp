#pragma once

#include <algorithm>

#include "messages/stream.hpp"

namespace weir {

/// Whether an epoch is of a primary that a log has nothing from. A promotion's number and its heir
/// are in an epoch's high bits, and the restarts since in the lowest 20.
inline bool is_foreign(const std::vector<Epoch>& epochs, uint64_t epoch) {
  const auto is_kin = [&](const Epoch& own) { return own.number >> 20U == epoch >> 20U; };
  return epoch >> 36U > 0 && epoch != UINT64_MAX && std::ranges::none_of(epochs, is_kin);
}

}  // namespace weir
