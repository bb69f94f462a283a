#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir {

Plugin rename_filter();
Plugin remove_filter();

}  // namespace weir
