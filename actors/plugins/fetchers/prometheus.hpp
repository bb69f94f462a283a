#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir {

Plugin prometheus_gatherer();

}  // namespace weir
