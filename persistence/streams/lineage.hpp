#pragma once

#include <algorithm>

#include "messages/model/epoch_number.hpp"
#include "messages/model/stream.hpp"

namespace weir {

/// Whether `epoch` was begun by a promoted primary from which a log with these `epochs` has
/// nothing.
inline bool is_foreign(const std::vector<Epoch>& epochs, uint64_t epoch) {
  const auto is_kin = [&](const Epoch& own) {
    return own.number >> epoch_number::primary_shift == epoch >> epoch_number::primary_shift;
  };
  return epoch >> epoch_number::promotions_shift > 0 && epoch != UINT64_MAX &&
         std::ranges::none_of(epochs, is_kin);
}

}  // namespace weir
