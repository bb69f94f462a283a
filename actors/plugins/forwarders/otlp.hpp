#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir {

Plugin otlp_forwarder();

}  // namespace weir
