#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>

#include "sim/simulator/seeded_random.hpp"
#include "sim/simulator/stepped_runtime.hpp"

namespace weir::sim {

/// A promise that was broken.
struct Violation : std::runtime_error {
  using runtime_error::runtime_error;
};

/// One thread, one seed and one virtual clock, for real actors and for what surrounds them.
class World {
 public:
  using TraceSink = std::function<void(const std::string& line)>;

  World(uint64_t seed, uint64_t memory_bytes, TraceSink sink = {});
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  ~World();

  [[nodiscard]] SeededRandom& random() { return random_; }
  [[nodiscard]] SteppedRuntime& runtime() const { return *runtime_; }
  [[nodiscard]] Instant now() const { return runtime_->now(); }

  /// Schedules something outside the actors.
  void after(Duration delay, Task task);

  /// Runs until `done` holds or `limit` has passed, and returns whether it holds. The seed picks
  /// which actor runs next, and how long that takes.
  bool run_until(const std::function<bool()>& done, Duration limit);
  void run_for(Duration span) {
    run_until([] { return false; }, span);
  }

  /// Lets actors finish what they have in their mailboxes, with time standing still.
  void settle();

  /// Adds a line to the trace.
  void note(const std::string& what);

  /// Stands for the whole trace, and for every choice that the scheduler made.
  [[nodiscard]] uint64_t trace_hash() const { return trace_hash_; }

  /// Notes a broken promise. It is thrown between steps, since an actor would take it for a crash.
  void expect(bool kept, const std::string& promise);

 private:
  void step(Instant end);

  SeededRandom random_;
  std::unique_ptr<SteppedRuntime> runtime_;
  std::multimap<Instant, Task> agenda_;
  TraceSink sink_;
  uint64_t trace_hash_ = 0;
  std::string violation_;
};

}  // namespace weir::sim
