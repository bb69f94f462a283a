#pragma once

#include <cstdint>
#include <string>

#include "messages/base/units.hpp"

namespace weir::rocks {

/// Room that is set aside for when something else fills the disk. RocksDB must write before it can
/// delete, so without this a store could not free even what has been delivered.
class Ballast {
 public:
  /// Enough to write out the WAL and a new manifest.
  static constexpr uint64_t bytes = 24 * mib;

  explicit Ballast(std::string path) : path_(std::move(path)) {}

  /// Takes the room if the store is large enough to have more than that to free.
  void take_if_worthwhile(uint64_t stored_bytes, uint64_t free_bytes) const;
  void release() const;

 private:
  std::string path_;
};

}  // namespace weir::rocks
