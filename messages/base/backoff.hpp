#pragma once

#include <algorithm>
#include <cstdint>

#include "messages/base/random.hpp"
#include "messages/base/time.hpp"

namespace weir {

/// Capped exponential back-off with jitter: each wait is between half and all of a ceiling that
/// doubles, so that those who failed together do not return together.
class Backoff {
 public:
  Backoff(Duration first, Duration longest) : first_(std::min(first, longest)), longest_(longest) {}

  /// For asking another actor again, which is soon back if it has restarted.
  static Backoff between_actors() { return {5ms, 500ms}; }

  Duration next(Random& random) {
    const Duration ceiling = ceiling_;
    ceiling_ = ceiling_ > longest_ / 2 ? longest_ : ceiling_ * 2;
    const auto half_ns = static_cast<uint64_t>(ceiling.count() / 2);
    return ceiling - Duration(random.below(half_ns + 1));
  }

  void reset() { ceiling_ = first_; }

 private:
  Duration first_;
  Duration longest_;
  Duration ceiling_ = first_;
};

}  // namespace weir
