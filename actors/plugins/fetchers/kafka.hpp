#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir {

Plugin kafka_gatherer();

}  // namespace weir
