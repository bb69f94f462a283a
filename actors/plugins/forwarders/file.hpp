#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir {

Plugin file_forwarder();
Plugin stdout_forwarder();

}  // namespace weir
