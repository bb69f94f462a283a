#pragma once

#include "messages/model/epoch_number.hpp"
#include "messages/protocols/store_requests.hpp"

/// How copies of a log find, by their epochs, what they have in common.
namespace weir::streams {

/// What all the epochs of one primary have in common.
inline uint64_t reign_of(uint64_t epoch) { return epoch >> epoch_number::primary_shift; }

/// Whether `epoch` was begun by a promoted primary from which a log with these `epochs` has
/// nothing.
bool is_foreign(const std::vector<Epoch>& epochs, uint64_t epoch);

/// Up to which offset a copy has the same events as the original. Each epoch has one writer, so
/// the two agree as far as the last epoch that they share goes in both.
uint64_t common_end(const StreamState::LogState& copy, const StreamState& original);

/// If an epoch begins within a gap, the entries end there.
void cut_gap_at_epoch(std::vector<Entry>& entries, const std::vector<Epoch>& epochs);

}  // namespace weir::streams
