#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir {

Plugin sample_filter();

}  // namespace weir
