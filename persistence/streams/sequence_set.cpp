#include "persistence/streams/sequence_set.hpp"

#include <algorithm>

namespace weir::streams {

Ranges SequenceSet::insert(Range range) {
  Ranges fresh = add_range(ranges_, range);
  if (ranges_.size() > max_ranges) ranges_.erase(ranges_.begin());
  return fresh;
}

bool SequenceSet::contains(Range range) const {
  return std::any_of(ranges_.begin(), ranges_.end(), [&](const Range& known) {
    return known.first <= range.first && range.end <= known.end;
  });
}

}  // namespace weir::streams
