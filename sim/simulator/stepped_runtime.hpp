#pragma once

#include <memory>
#include <optional>

#include "actors/runtime/runtime.hpp"

namespace weir::sim {

/// One of several nodes that share a `SteppedRuntime`'s scheduler.
class NodeRuntime : public Runtime {
 public:
  /// As SIGSTOP and SIGCONT: its actors stand still, while their letters and timers pile up.
  virtual void set_frozen(bool frozen) = 0;

  /// How far its wall clock is ahead of the true time.
  virtual void set_clock_error(Duration error) = 0;
};

/// Runs actors and the pool's jobs only when told to, on the calling thread and in virtual time.
class SteppedRuntime : public Runtime {
 public:
  /// The number of actors that have a letter to read, and of jobs.
  [[nodiscard]] virtual size_t runnable() = 0;

  /// Lets one of them read one letter, or runs the job.
  virtual void run_one(size_t index) = 0;

  [[nodiscard]] virtual std::optional<Instant> next_timer() const = 0;
  virtual void advance_to(Instant time) = 0;

  virtual std::unique_ptr<NodeRuntime> add_node(MemoryBudget memory) = 0;
};

/// `epoch` is the wall time at which its clock starts.
std::unique_ptr<SteppedRuntime> make_stepped_runtime(MemoryBudget memory, Random& random,
                                                     Timestamp epoch);

}  // namespace weir::sim
