#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir {

Plugin timestamp_parser();

}  // namespace weir
