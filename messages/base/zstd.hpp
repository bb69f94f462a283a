#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "messages/base/result.hpp"

/// Single zstd frames, with contexts that each thread keeps.
namespace weir {

/// Only a file's frames have checksums: batches and stores have their own.
enum class ZstdTuning : uint8_t { batch, store, file };

void put_zstd(std::string& out, std::string_view bytes, ZstdTuning tuning);
/// Fails unless it is exactly one frame, which states its size.
Result<uint64_t> inflated_size(std::string_view frame);
/// Fails unless the frame is sound and fills `out` exactly.
Result<> inflate_zstd(std::string_view frame, std::span<char> out);

}  // namespace weir
