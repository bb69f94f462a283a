#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir {

Plugin http_server();
Plugin http_gatherer();

}  // namespace weir
