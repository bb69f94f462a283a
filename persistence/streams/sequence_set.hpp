#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "messages/base/ranges.hpp"

namespace weir::streams {

/// The sequence numbers seen from one producer. A set of ranges and not a high-water mark, because
/// after a failover old batches arrive late.
class SequenceSet {
 public:
  /// Past this the lowest range is forgotten, which risks a duplicate and never a loss.
  static constexpr size_t max_ranges = 1024;

  SequenceSet() = default;
  explicit SequenceSet(Ranges sorted) : ranges_(std::move(sorted)) {}

  /// Adds `range`, and returns the parts of it that were new.
  Ranges insert(Range range);

  [[nodiscard]] bool contains(Range range) const;
  [[nodiscard]] const Ranges& ranges() const { return ranges_; }

 private:
  Ranges ranges_;
};

}  // namespace weir::streams
