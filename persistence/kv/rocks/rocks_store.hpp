#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "messages/base/units.hpp"
#include "persistence/kv/key_value_store.hpp"

namespace rocksdb {
class Env;
}

namespace weir {

struct RocksSettings {
  std::string directory;  ///< The data directory; the database is in `store/` below it.
  uint64_t memtable_bytes = 16 * mib;

  /// Column family options for the shared space, so that a benchmark can compare layouts.
  std::string shared_space_options;

  /// A file layer that injects faults, for tests.
  rocksdb::Env* env = nullptr;

  /// Is told the damage that a repair has dealt with.
  std::function<void(const std::string& cause)> on_repair;
};

/// The keys in RocksDB, one column family a space; the marks in a file beside it.
std::unique_ptr<KeyValueStore> make_rocks_store(RocksSettings settings);

}  // namespace weir
