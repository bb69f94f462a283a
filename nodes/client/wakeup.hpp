#pragma once

#include <kj/async.h>

#include <mutex>

namespace weir {

/// Wakes a KJ event loop from any thread. Rings that come while nobody waits count as one.
class Wakeup {
 public:
  void ring() {
    const std::lock_guard lock(mutex_);
    const bool awaited = waiter_.get() != nullptr && waiter_->isWaiting();
    if (awaited) waiter_->fulfill();
    rung_ = true;
  }

  /// On the loop's thread. Resolves if there has been a ring since `answer`.
  kj::Promise<void> wait() {
    const std::lock_guard lock(mutex_);
    if (rung_) return kj::READY_NOW;
    auto pair = kj::newPromiseAndCrossThreadFulfiller<void>();
    waiter_ = std::move(pair.fulfiller);
    return std::move(pair.promise);
  }

  /// To be called before looking for what a ring announces.
  void answer() {
    const std::lock_guard lock(mutex_);
    rung_ = false;
  }

 private:
  std::mutex mutex_;
  bool rung_ = false;
  kj::Own<kj::CrossThreadPromiseFulfiller<void>> waiter_;
};

}  // namespace weir
