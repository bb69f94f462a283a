#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir {

Plugin container_parser();

}  // namespace weir
