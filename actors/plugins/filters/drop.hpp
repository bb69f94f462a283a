#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir {

Plugin drop_filter();
Plugin keep_filter();

}  // namespace weir
