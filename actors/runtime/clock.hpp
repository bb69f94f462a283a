#pragma once

#include "messages/base/time.hpp"

namespace weir {

/// The seam through which actors learn the time. Thread-safe.
class Clock {
 public:
  virtual ~Clock() = default;
  [[nodiscard]] virtual Instant now() const = 0;
  [[nodiscard]] virtual Timestamp wall() const = 0;
};

}  // namespace weir
