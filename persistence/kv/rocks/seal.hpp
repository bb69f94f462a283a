#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "persistence/kv/key_value_store.hpp"

namespace weir::rocks {

/// A change as RocksDB gets it: with its own key, age and checksum. So a repair can pick the sound
/// entries out of a damaged file without RocksDB, whose parsers assert on damage.
struct Sealed {
  Space space = 0;
  uint64_t version = 0;  ///< The same for all of one commit. Later commits have higher ones.
  std::string_view key;
  /// Absent for a removal, which is stored too, so that a repair does not bring the key back.
  std::optional<std::string_view> value;
};

std::string seal(const Sealed& entry);

/// The entry that `bytes` start with, if it is sound.
std::optional<Sealed> unseal(std::string_view bytes);

/// Whether `bytes` start as a removal does. It checks no checksum.
bool is_removal(std::string_view bytes);

/// Visits every sound entry in any bytes, such as those of a damaged table.
void find_sealed(std::string_view bytes, const std::function<void(const Sealed&)>& visit);

}  // namespace weir::rocks
