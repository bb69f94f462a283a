#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir {

Plugin route_filter();

}  // namespace weir
