#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir {

Plugin throttle_filter();
Plugin dedupe_filter();

}  // namespace weir
