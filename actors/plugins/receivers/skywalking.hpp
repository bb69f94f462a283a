#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir {

Plugin skywalking_gatherer();

}  // namespace weir
