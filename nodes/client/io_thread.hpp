#pragma once

#include <kj/async-io.h>

#include <functional>
#include <memory>
#include <thread>

#include "nodes/client/wakeup.hpp"

namespace weir::client {

/// A thread whose KJ event loop always runs. Nothing on it may block.
class IoThread {
 public:
  /// The one of this process, which ends with its last user.
  static std::shared_ptr<IoThread> shared();

  IoThread();
  IoThread(const IoThread&) = delete;
  IoThread& operator=(const IoThread&) = delete;
  ~IoThread() { stop_.notify(); }

  /// Runs `work` there, and waits for it.
  void run(const std::function<void()>& work) const;

  /// To be used only there.
  [[nodiscard]] kj::AsyncIoContext& io() const { return *io_; }

 private:
  kj::AsyncIoContext* io_ = nullptr;
  kj::Own<const kj::Executor> executor_;
  Wakeup stop_;
  std::jthread thread_;
};

}  // namespace weir::client
