#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir {

Plugin clickhouse_forwarder();

}  // namespace weir
