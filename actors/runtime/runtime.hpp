#pragma once

#include <cstddef>
#include <functional>
#include <memory>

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

/// A node's actor system. Only its implementations call CAF.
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

}  // namespace weir
