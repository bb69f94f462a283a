#pragma once

#include <mutex>
#include <set>
#include <string>

namespace weir {

/// The files that a node writes, which it must never tail. A reload changes them under fetchers
/// that keep running. Thread-safe.
class OutputPaths {
 public:
  [[nodiscard]] std::set<std::string> get() const {
    const std::lock_guard lock(mutex_);
    return paths_;
  }

  void set(std::set<std::string> paths) {
    const std::lock_guard lock(mutex_);
    paths_ = std::move(paths);
  }

 private:
  mutable std::mutex mutex_;
  std::set<std::string> paths_;
};

}  // namespace weir
