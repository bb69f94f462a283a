#pragma once

#include <kj/async.h>

#include <mutex>

namespace weir {

/// Wakes a KJ event loop from any thread. Notifications that come while nobody waits count as one.
class Wakeup {
 public:
  void notify() {
    const std::lock_guard lock(mutex_);
    const bool awaited = waiter_.get() != nullptr && waiter_->isWaiting();
    if (awaited) waiter_->fulfill();
    notified_ = true;
  }

  /// On the loop's thread. Resolves if there has been a `notify` since `clear`.
  kj::Promise<void> wait() {
    const std::lock_guard lock(mutex_);
    if (notified_) return kj::READY_NOW;
    auto pair = kj::newPromiseAndCrossThreadFulfiller<void>();
    waiter_ = std::move(pair.fulfiller);
    return std::move(pair.promise);
  }

  /// To be called before looking for what a `notify` announces.
  void clear() {
    const std::lock_guard lock(mutex_);
    notified_ = false;
  }

 private:
  std::mutex mutex_;
  bool notified_ = false;
  kj::Own<kj::CrossThreadPromiseFulfiller<void>> waiter_;
};

}  // namespace weir
