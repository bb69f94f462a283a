#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir {

Plugin grpc_server();

}  // namespace weir
