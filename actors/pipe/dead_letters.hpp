#pragma once

#include <string_view>
#include <vector>

#include "messages/protocols/pipe.hpp"

/// A dead letter is the event as the queue stored it, with two attributes added.
namespace weir {

inline constexpr std::string_view dead_reason_attribute = "weir.dead.reason";
inline constexpr std::string_view dead_offset_attribute = "weir.dead.offset";

/// Copies events out of a stored batch, numbered by `source` and their offsets in it.
Result<std::vector<BatchPtr>> make_dead_letters(const Entry& entry, const Id& source,
                                                const std::vector<DeadLetter>& letters);

}  // namespace weir
