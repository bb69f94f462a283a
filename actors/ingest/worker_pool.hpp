#pragma once

#include <atomic>
#include <vector>

#include "actors/runtime/supervisor.hpp"
#include "messages/protocols/ingest.hpp"

namespace weir {

/// The actors `/ingest/worker:N`, over which servers and receivers spread the work that takes CPU
/// time. Thread-safe.
class WorkerPool {
 public:
  WorkerPool(Directory& directory, size_t count);

  [[nodiscard]] std::vector<ActorSpec> specs() const;

  /// The running worker that has the fewest tasks. Equals take turns.
  [[nodiscard]] size_t pick() const;

  /// One worker runs its tasks in order. `done` fails if the task has not run to its end.
  void run(size_t worker, Task task, Reply<> done = {}) const;

  /// Runs `task` on any worker, or here and now if its input is too small to be worth a message.
  void decode(uint64_t input_bytes, Task task) const;

 private:
  struct Worker {
    std::shared_ptr<Cell> cell;
    Credit tasks{UINT64_MAX};  ///< Counts those that it has yet to finish.
  };

  std::vector<Worker> workers_;
  mutable std::atomic<size_t> turn_ = 0;
};

}  // namespace weir
