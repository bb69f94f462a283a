#pragma once

#include <atomic>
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

  /// For a reader whose leaving nothing would tell of: unless it says so again, the tap lapses.
  void keep_for(Duration span) { lapses_at_ = std::chrono::steady_clock::now() + span; }
  [[nodiscard]] bool has_lapsed() const {
    return std::chrono::steady_clock::now() > lapses_at_.load();
  }

 private:
  std::mutex mutex_;
  Catch caught_;
  uint64_t bytes_ = 0;
  Task waiting_;
  std::atomic<Instant> lapses_at_ = Instant::max();
};

}  // namespace weir
