#pragma once

#include "actors/plugin.hpp"

namespace weir {

Plugin weir_forwarder();

}  // namespace weir
