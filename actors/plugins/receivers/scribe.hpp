#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir {

Plugin scribe_gatherer();

}  // namespace weir
