#pragma once

#include <cstdint>
#include <memory>

#include "messages/protocols/reply.hpp"

namespace weir {

/// Where a node's blocking calls run, since none may on an actor's thread. Thread-safe.
class BlockingPool {
 public:
  virtual ~BlockingPool() = default;

  /// Jobs run in no fixed order. One that is `urgent` does not wait behind the others.
  void post(Task job, bool urgent = false) { submit(std::move(job), urgent); }

  /// As the last act of a job. An urgent one then gets that job's thread, and wakes no other.
  virtual void post_next(Task job, bool urgent) { submit(std::move(job), urgent); }

 private:
  virtual void submit(Task job, bool urgent) = 0;
};

/// A line of jobs for the pool, which start in order and a few at a time. Copies share the line,
/// and its jobs run even if no copy is left. Thread-safe.
class WorkQueue {
 public:
  struct Settings {
    size_t width = 1;  ///< How many run at once.
    size_t most_waiting = SIZE_MAX;
    bool urgent = false;
  };

  explicit WorkQueue(BlockingPool& pool) : WorkQueue(pool, Settings()) {}
  WorkQueue(BlockingPool& pool, Settings settings);

  /// If the queue is full or closed, the job is destroyed instead.
  void post(Task job) const {
    submit([job = std::move(job)](bool admitted) mutable {
      if (admitted) job();
    });
  }

  /// Answers `done` with what `work` returns.
  template <class T, class Work>
  void run(Reply<T> done, Work work) const {
    submit([done = std::move(done), work = std::move(work)](bool admitted) mutable {
      if (!admitted)
        return done(
            fail(Code::unavailable, "the node is stopping, or has too many commands waiting"));
      try {
        done(work());
      } catch (const std::exception& exception) {
        done(fail(Code::internal, exception.what()));
      }
    });
  }

  /// Refuses the jobs that have not begun, and blocks until the others have ended.
  void close() const;

 private:
  using Job = UniqueFunction<void(bool admitted)>;
  struct State;

  void submit(Job job) const;

  std::shared_ptr<State> state_;
};

}  // namespace weir
