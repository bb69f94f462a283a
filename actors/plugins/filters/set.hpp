#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir {

Plugin set_filter();

}  // namespace weir
