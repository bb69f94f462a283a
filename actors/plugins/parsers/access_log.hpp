#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir {

Plugin access_log_parser();

}  // namespace weir
