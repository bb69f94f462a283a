#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir {

Plugin archive_forwarder();

}  // namespace weir
