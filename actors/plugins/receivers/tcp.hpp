#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir {

Plugin tcp_server();
Plugin tcp_gatherer();

}  // namespace weir
