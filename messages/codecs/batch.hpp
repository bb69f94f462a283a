#pragma once

#include <span>

#include "messages/model/batch.hpp"

/// Batches to and from their bytes. `docs/internals/formats.md` has the layout.
namespace weir {

/// Compresses `events`. `runs` name their producers in order; their kinds are filled in here.
BatchPtr seal_batch(std::string_view tenant, std::span<const Run> runs, const Payload& events);

/// For an append that only creates a stream, or stores checkpoints.
BatchPtr empty_batch(std::string_view tenant);

/// Like `seal_batch`, for events that a client has compressed into `frame` already.
BatchPtr wrap_batch(std::string_view tenant, std::span<const Run> runs, const Payload& events,
                    std::string_view frame);

/// Checks the header and the frame's checksum, without inflating.
Result<BatchPtr> parse_batch(std::string bytes);

}  // namespace weir
