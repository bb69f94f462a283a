#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir {

Plugin weir_forwarder();

}  // namespace weir
