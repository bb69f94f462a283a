#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir {

Plugin syslog_gatherer();

}  // namespace weir
