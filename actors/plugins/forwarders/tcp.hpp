#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir {

Plugin tcp_forwarder();

}  // namespace weir
