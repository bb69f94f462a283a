#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir {

Plugin logfmt_parser();

}  // namespace weir
