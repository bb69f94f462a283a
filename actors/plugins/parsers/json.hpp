#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir {

Plugin json_parser();

}  // namespace weir
