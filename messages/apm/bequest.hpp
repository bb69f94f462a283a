#pragma once

#include "messages/apm/checkpoint.hpp"

namespace weir::apm {

/// Has a node that is leaving pass on what its analyzer has counted, if it has one.
inline constexpr Call<void()> bequeath_call{"apm.bequeath"};
inline constexpr Call<void(Id, Progress)> inherit_call{"apm.inherit"};

}  // namespace weir::apm
