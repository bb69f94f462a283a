#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>

#include "actors/runtime/cell.hpp"
#include "actors/runtime/credit.hpp"
#include "messages/base/random.hpp"

namespace weir {

class Actor;
class Runtime;

/// What a running actor has of its host. Only `mailbox` may be used from other threads.
class Context {
 public:
  virtual ~Context() = default;

  [[nodiscard]] virtual Runtime& runtime() const = 0;
  [[nodiscard]] virtual Cell& cell() const = 0;

  /// Reaches this life of the actor, and not its successor.
  [[nodiscard]] virtual std::shared_ptr<Mailbox> mailbox() = 0;

  virtual void after(Duration delay, Task task) = 0;

  /// Calls `on_down` once the process has ended and its letters are gone, with the reason.
  virtual void watch(const std::shared_ptr<Process>& process,
                     UniqueFunction<void(Error)> on_down) = 0;
};

using ActorFactory = std::function<std::unique_ptr<Actor>(Context&)>;

/// A node's actor system. Its implementation is the one place that calls CAF.
class Runtime : public Clock {
 public:
  /// Starts an actor in `cell`.
  virtual std::shared_ptr<Process> spawn(std::shared_ptr<Cell> cell, ActorFactory factory) = 0;

  [[nodiscard]] virtual Directory& directory() = 0;
  [[nodiscard]] virtual BlockingPool& pool() = 0;
  [[nodiscard]] virtual Random& random() = 0;

  /// The node's budget for events in flight.
  [[nodiscard]] virtual const MemoryBudget& memory() const = 0;
};

/// Runs actors on `threads` threads. Its destructor waits for every actor to have been stopped.
std::unique_ptr<Runtime> make_runtime(size_t threads, MemoryBudget memory, Random& random);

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

}  // namespace weir
