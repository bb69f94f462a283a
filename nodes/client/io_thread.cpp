#include "nodes/client/io_thread.hpp"

#include <unistd.h>

#include <future>

namespace weir::client {

std::shared_ptr<IoThread> IoThread::shared() {
  static std::mutex mutex;
  static std::weak_ptr<IoThread> current;
  static pid_t owner = 0;
  const std::lock_guard lock(mutex);
  // The child of a fork has the object, but not its thread.
  std::shared_ptr<IoThread> thread =
      std::exchange(owner, ::getpid()) == ::getpid() ? current.lock() : nullptr;
  if (!thread) current = thread = std::make_shared<IoThread>();
  return thread;
}

IoThread::IoThread() {
  std::promise<void> started;
  const std::future<void> running = started.get_future();
  thread_ = std::jthread([this, started = std::move(started)]() mutable {
    pthread_setname_np(pthread_self(), "weir-io");
    auto io = kj::setupAsyncIo();
    io_ = &io;
    executor_ = kj::getCurrentThreadExecutor().addRef();
    started.set_value();
    stop_.wait().wait(io.waitScope);
  });
  running.wait();
}

void IoThread::run(const std::function<void()>& work) const {
  // KJ waits as well, but only the future shows TSan that the work has ended.
  std::packaged_task<void()> task(work);
  std::future<void> ended = task.get_future();
  executor_->executeSync([&] { task(); });
  ended.get();
}

}  // namespace weir::client
