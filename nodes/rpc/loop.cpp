#include "nodes/rpc/loop.hpp"

namespace weir::rpc {
namespace {

class ErrorReporter final : public kj::TaskSet::ErrorHandler, private kj::ExceptionCallback {
 public:
  explicit ErrorReporter(Probe& probe) : probe_(probe) {}

 private:
  void taskFailed(kj::Exception&& exception) override {
    probe_.error({Code::invalid, exception.getDescription().cStr()});
  }

  /// KJ would write these to standard error itself, raw and without limit.
  void logMessage(kj::LogSeverity severity, const char* /*file*/, int /*line*/, int /*depth*/,
                  kj::String&& text) override {
    if (severity != kj::LogSeverity::INFO) probe_.error({Code::invalid, text.cStr()});
  }

  Probe& probe_;
};

}  // namespace

void Loop::post(Task task) {
  const std::lock_guard lock(mutex_);
  if (stopped_) return;
  tasks_.push_back(std::move(task));
  if (tasks_.size() == 1) posted_.notify();
}

void Loop::spawn(UniqueFunction<kj::Promise<void>(kj::AsyncIoContext&)> start) {
  post([this, start = std::move(start)]() mutable {
    promises_->add(kj::evalNow([&] { return start(*io_); }));
  });
}

void Loop::stop() {
  stop_.notify();
  thread_.join();
  // Not sooner: a task may hold a promise's fulfiller, which only the loop's thread could drop.
  std::vector<Task> dropped;
  const std::lock_guard lock(mutex_);
  stopped_ = true;
  dropped.swap(tasks_);
}

void Loop::run(Probe& probe) {
  pthread_setname_np(pthread_self(), "rpc");
  ErrorReporter reporter(probe);
  auto io = kj::setupAsyncIo();
  kj::TaskSet promises(reporter);
  io_ = &io;
  promises_ = &promises;
  stop_.wait().exclusiveJoin(run_tasks()).wait(io.waitScope);
}

kj::Promise<void> Loop::run_tasks() {
  return posted_.wait().then([this] {
    posted_.clear();
    std::unique_lock lock(mutex_);
    std::vector<Task> tasks = std::exchange(tasks_, {});
    lock.unlock();
    for (Task& task : tasks) task();
    return run_tasks();
  });
}

}  // namespace weir::rpc
