#pragma once

#include "messages/protocols/store_requests.hpp"

namespace weir {

/// Up to which offset a copy has the same events as the original. Each epoch has one writer, so
/// the two agree as far as the last epoch that they share goes in both.
uint64_t common_end(const StreamState::LogState& copy, const StreamState& original);

}  // namespace weir
