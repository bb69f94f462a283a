#pragma once

#include "sim/bench/publishers.hpp"

namespace weir::bench {

inline constexpr uint64_t transactions_a_tree = 6;
inline constexpr const char* apm_config =
    "pipes: {p: {place: {role: analyzer}, gatherer: {type: stream, name: apm}, senders: {out: "
    "{forwarders: [apm]}}}}";

/// A shop's requests over `span`, in order of time, up to now. Their transactions have `keys`
/// different services, types and names.
Frames make_trees(size_t count, uint64_t keys, Duration span);

}  // namespace weir::bench
