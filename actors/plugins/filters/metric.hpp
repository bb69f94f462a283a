#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir {

Plugin metric_filter();

}  // namespace weir
