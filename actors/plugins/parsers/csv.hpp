#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir {

Plugin csv_parser();

}  // namespace weir
