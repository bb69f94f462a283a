#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <thread>
#include <unordered_map>
#include <vector>

#include "messages/base/file.hpp"
#include "messages/base/function.hpp"
#include "messages/base/time.hpp"

namespace weir {

/// The node's one socket loop. Thread-safe.
///
/// Its tasks run side by side on its threads, never inside the call that sets them, and must not
/// block. One that is already under way is not stopped by being replaced or cancelled.
class Reactor {
  /// A deadline, and a number that keeps equal ones apart.
  using TimerKey = std::pair<Instant, uint64_t>;

 public:
  enum class Event : uint8_t { readable, writable };

  /// At most one task, which is cancelled when the timer is destroyed.
  class Timer {
   public:
    explicit Timer(Reactor& reactor) : reactor_(reactor) {}
    Timer(const Timer&) = delete;
    Timer& operator=(const Timer&) = delete;
    ~Timer() { cancel(); }

    void set(Duration delay, Task task);
    void cancel();

   private:
    Reactor& reactor_;
    TimerKey key_;
  };

  explicit Reactor(size_t threads = 1);
  ~Reactor();

  /// Runs `task` once, perhaps too early. It replaces any earlier task for the same event on the
  /// socket. Closing the socket is enough to end the wait.
  void when(Event event, int socket, Task task);
  /// Ends both waits on a socket, and lets go of their tasks.
  void forget(int socket);

  void post(Task task);

 private:
  using Waits = std::array<Task, 2>;  ///< By `Event`.

  void run();
  bool watch(int operation, int descriptor, uint32_t events) const;
  Waits take_ready(int socket, uint32_t events);
  TimerKey schedule(Instant due, Task task);
  Task take_due();
  void set_clock();

  Descriptor poller_;
  Descriptor clock_;
  Descriptor stop_signal_;
  std::mutex sockets_mutex_;
  std::unordered_map<int, Waits> sockets_;
  std::mutex timers_mutex_;
  std::map<TimerKey, Task> timers_;
  uint64_t timers_made_ = 0;
  std::vector<std::thread> threads_;
};

}  // namespace weir
