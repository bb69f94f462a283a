#pragma once

namespace weir {

inline constexpr const char* version = WEIR_VERSION;

}  // namespace weir
