#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir {

/// The option `service`, for logs that name no service themselves.
Option service_option();

}  // namespace weir
