#pragma once

#include "persistence/kv/rocks/rocks_store.hpp"

namespace weir::rocks {

/// Fails with `Code::damaged` if RocksDB would open the closed database without an error, and
/// without what lies behind some damage in its logs or its manifest.
Result<> check_frames(const RocksSettings& settings);

/// Makes a closed, damaged database whole again. Damaged files go to `damaged/` in the data
/// directory, after their sound entries have been copied back. It reads every file once.
Result<> repair(const RocksSettings& settings);

/// Whether a repair was cut short, and must run again before the database is used.
Result<bool> repair_unfinished(const RocksSettings& settings);

}  // namespace weir::rocks
