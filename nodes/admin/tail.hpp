#pragma once

#include "actors/store/stream_access.hpp"
#include "messages/protocols/admin.hpp"

namespace weir::admin {

/// Blocks. The answer is in JSON only.
Result<Answer> read_tail(const Runtime& runtime, const StreamAccess& streams,
                         const TailRequest& request);

}  // namespace weir::admin
