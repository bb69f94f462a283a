#pragma once

#include <kj/async-io.h>

#include <condition_variable>
#include <functional>
#include <future>
#include <mutex>
#include <thread>
#include <utility>

namespace weir::client {

/// A thread with a KJ event loop, so that the caller's thread need not have one, or may have its
/// own. KJ's `Executor` would not do: what it runs may not wait for a promise.
class LoopThread {
 public:
  /// Runs `work` there, waits for it, and throws what it threw.
  void run(const std::function<void(kj::AsyncIoContext&)>& work) {
    std::unique_lock lock(mutex_);
    task_ = decltype(task_)(std::cref(work));
    auto done = task_.get_future();
    lock.unlock();
    posted_.notify_one();
    done.get();
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any posted_;
  std::packaged_task<void(kj::AsyncIoContext&)> task_;
  std::jthread thread_{[this](const std::stop_token& stop) {
    auto io = kj::setupAsyncIo();
    std::unique_lock lock(mutex_);
    while (posted_.wait(lock, stop, [&] { return task_.valid(); })) std::exchange(task_, {})(io);
  }};
};

}  // namespace weir::client
