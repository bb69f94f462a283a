#pragma once

#include <cstdint>
#include <mutex>
#include <vector>

#include "messages/base/function.hpp"
#include "messages/model/payload.hpp"

namespace weir {

/// Lets an operator watch events pass. The pipe never waits for it: what does not fit is counted
/// as missed. Thread-safe.
class Tap {
 public:
  struct Catch {
    struct Range {
      PayloadPtr events;
      uint32_t begin = 0;
      uint32_t end = 0;
    };

    std::vector<Range> ranges;
    uint64_t missed = 0;

    /// No more than anyone can read; the rest is added to `missed`.
    PayloadPtr shown();
  };

  void offer(const PayloadPtr& events, uint32_t begin, uint32_t end);

  /// Runs `task` once there is something to take, on whichever thread brings it.
  void when_ready(Task task);
  Catch take();

 private:
  std::mutex mutex_;
  Catch caught_;
  uint64_t bytes_ = 0;
  Task waiting_;
};

}  // namespace weir
