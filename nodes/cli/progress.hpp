#pragma once

#include <cstdint>
#include <string>

#include "messages/base/time.hpp"

namespace weir::cli {

/// A line on standard error that tells how far a long run has come. It shows only on a terminal,
/// only after a second, and is gone at the end.
class ProgressLine {
 public:
  /// `counted` is as in "1,200 events acknowledged".
  explicit ProgressLine(std::string counted, bool wanted = true);
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  /// Without a `total`, the end is not known.
  void update(uint64_t count, uint64_t total = 0);

 private:
  std::string counted_;
  Instant began_ = std::chrono::steady_clock::now();
  Instant due_;
};

}  // namespace weir::cli
