#pragma once

#include <cstdint>
#include <mutex>
#include <thread>
#include <unordered_map>

#include "messages/base/file.hpp"
#include "messages/base/function.hpp"

namespace weir {

/// Tells actors when a socket is ready, so that they do their own reads and writes without ever
/// blocking. Thread-safe.
class Reactor {
 public:
  enum class Event : uint8_t { readable, writable };

  Reactor();
  Reactor(const Reactor&) = delete;
  Reactor& operator=(const Reactor&) = delete;
  ~Reactor();

  /// Runs `task` once, on the reactor's thread, perhaps too early. It replaces any earlier task for
  /// the socket. Closing the socket is enough to end the wait.
  void when(Event event, int socket, Task task);

 private:
  void run();

  Descriptor poller_;
  Descriptor stop_signal_;
  std::mutex mutex_;
  std::unordered_map<int, Task> tasks_;
  std::thread thread_;
};

}  // namespace weir
