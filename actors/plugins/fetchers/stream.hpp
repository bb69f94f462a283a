#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir {

Plugin stream_gatherer();

}  // namespace weir
