#include "nodes/rpc/inbox.hpp"

namespace weir::rpc {

void Inbox::post(Task task) {
  const std::lock_guard lock(mutex_);
  if (closed_) return;
  tasks_.push_back(std::move(task));
  wakeup_.ring();
}

kj::Promise<void> Inbox::serve() {
  return wakeup_.wait().then([this] {
    wakeup_.answer();
    std::unique_lock lock(mutex_);
    std::vector<Task> tasks = std::exchange(tasks_, {});
    lock.unlock();
    for (Task& task : tasks) task();
    return serve();
  });
}

void Inbox::close() {
  std::vector<Task> dropped;
  const std::lock_guard lock(mutex_);
  closed_ = true;
  dropped.swap(tasks_);
}

}  // namespace weir::rpc
