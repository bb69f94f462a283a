#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir {

Plugin retry_fallbacker();
Plugin dead_letter_fallbacker();
Plugin none_fallbacker();

}  // namespace weir
