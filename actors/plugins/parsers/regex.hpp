#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir {

Plugin regex_parser();

}  // namespace weir
