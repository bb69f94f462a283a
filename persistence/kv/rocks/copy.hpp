#pragma once

#include <string>

#include "messages/base/result.hpp"

namespace weir::rocks {

enum class Copy : uint8_t {
  lasting,  ///< Synced, and whole without the original.
  scratch,  ///< Can be repaired without touching the original, for as long as that lasts.
};

/// Copies the files of a closed store, and of the APM store below it. Tables never change, so they
/// are linked where that can be done. Returns the size of all.
Result<uint64_t> copy_stores(const std::string& from, const std::string& to, Copy kind);

}  // namespace weir::rocks
