#pragma once

#include <kj/async-io.h>

#include <mutex>
#include <thread>
#include <vector>

#include "actors/runtime/probe.hpp"
#include "messages/base/function.hpp"
#include "nodes/client/wakeup.hpp"

namespace weir::rpc {

/// A thread with a KJ event loop, on which other threads can have tasks run. Thread-safe.
class Loop {
 public:
  /// What fails there is reported to `probe`.
  explicit Loop(Probe& probe) : thread_([this, &probe] { run(probe); }) {}

  void post(Task task);
  /// Calls `start` there, and keeps its promise until that resolves or the loop stops.
  void spawn(UniqueFunction<kj::Promise<void>(kj::AsyncIoContext&)> start);

  /// Must be called once. It waits for the thread, and later tasks are dropped.
  void stop();

 private:
  void run(Probe& probe);
  kj::Promise<void> run_tasks();

  std::mutex mutex_;
  std::vector<Task> tasks_;
  bool stopped_ = false;
  Wakeup posted_;
  Wakeup stop_;
  kj::AsyncIoContext* io_ = nullptr;  ///< This and the next are on the thread's stack.
  kj::TaskSet* promises_ = nullptr;
  std::thread thread_;
};

}  // namespace weir::rpc
