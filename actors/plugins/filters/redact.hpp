#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir {

Plugin redact_filter();

}  // namespace weir
