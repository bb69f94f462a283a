#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir {

Plugin multiline_parser();

}  // namespace weir
