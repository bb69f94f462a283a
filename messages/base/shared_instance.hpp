#pragma once

#include <memory>
#include <mutex>

namespace weir {

/// The one `T` of the process, which is made for its first user and ends with its last.
template <class T>
std::shared_ptr<T> shared_instance() {
  static std::mutex mutex;
  static std::weak_ptr<T> current;
  const std::lock_guard lock(mutex);
  std::shared_ptr<T> instance = current.lock();
  if (!instance) current = instance = std::make_shared<T>();
  return instance;
}

}  // namespace weir
