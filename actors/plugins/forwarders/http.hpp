#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir {

Plugin http_forwarder();

}  // namespace weir
