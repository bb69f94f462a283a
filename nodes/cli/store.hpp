#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace weir::cli {

/// The flags of `weir store`.
struct StoreOrder {
  std::string action;  ///< verify, repair or dump.
  std::string directory;
  std::string stream;
  std::string tier;
  std::optional<uint32_t> partition;
  uint64_t from = 0;
};

/// Works on the data directory of a node that does not run. Returns the exit code.
int store(const StoreOrder& order, bool json);

}  // namespace weir::cli
