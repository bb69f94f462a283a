#include "sim/simulator/stepped_runtime.hpp"

#include <caf/scheduler/test_coordinator.hpp>

#include <algorithm>
#include <deque>

#include "actors/runtime/caf_runtime.hpp"

namespace weir::sim {
namespace {

using Scheduler = caf::scheduler::test_coordinator;

/// Makes each job one more step for the deterministic scheduler to choose.
class SteppedPool final : public BlockingPool {
 public:
  struct Job final : caf::ref_counted, caf::resumable {
    Job(Runtime& owner, Task work) : runtime(owner), task(std::move(work)) {}

    resume_result resume(caf::execution_unit* /*unit*/, size_t /*throughput*/) override {
      std::exchange(task, {})();
      return done;
    }
    void intrusive_ptr_add_ref_impl() override { ref(); }
    void intrusive_ptr_release_impl() override { deref(); }

    Runtime& runtime;
    Task task;
  };

  SteppedPool(Runtime& runtime, caf::actor_system& system) : runtime_(runtime), system_(system) {}

 private:
  void submit(Task job, bool /*urgent*/) override {
    system_.scheduler().enqueue(new Job(runtime_, std::move(job)));
  }

  Runtime& runtime_;
  caf::actor_system& system_;
};

class SimulatedNode final : public NodeRuntime {
 public:
  SimulatedNode(Runtime& owner, caf::actor_system& system, size_t& frozen_nodes,
                MemoryBudget memory)
      : owner_(owner),
        frozen_nodes_(frozen_nodes),
        system_(system),
        jobs_(dynamic_cast<Scheduler&>(system.scheduler()).jobs),
        memory_(std::move(memory)) {}

  /// Takes an actor that is ready to run, if it must wait for the thaw.
  bool detains(caf::resumable* job) {
    if (frozen_) detained_.push_back(job);
    return frozen_;
  }

  void set_frozen(bool frozen) override {
    if (std::exchange(frozen_, frozen) != frozen) frozen ? ++frozen_nodes_ : --frozen_nodes_;
    for (caf::resumable* job : std::exchange(detained_, {})) jobs_.push_back(job);
  }

  void set_clock_error(Duration error) override { clock_error_ = error; }

  std::shared_ptr<Process> spawn(std::shared_ptr<Cell> cell, ActorFactory factory) override {
    return start_process(system_, *this, std::move(cell), std::move(factory));
  }

  [[nodiscard]] Directory& directory() override { return directory_; }
  [[nodiscard]] BlockingPool& pool() override { return pool_; }
  [[nodiscard]] Random& random() override { return owner_.random(); }
  [[nodiscard]] const MemoryBudget& memory() const override { return memory_; }
  [[nodiscard]] Instant now() const override { return owner_.now(); }
  [[nodiscard]] Timestamp wall() const override { return owner_.wall() + clock_error_; }

 private:
  Runtime& owner_;
  size_t& frozen_nodes_;
  caf::actor_system& system_;
  std::deque<caf::resumable*>& jobs_;
  std::vector<caf::resumable*> detained_;
  bool frozen_ = false;
  Duration clock_error_{};
  MemoryBudget memory_;
  Directory directory_{*this};
  SteppedPool pool_{*this, system_};
};

class TestRuntime final : public CafRuntime<SteppedRuntime> {
 public:
  TestRuntime(MemoryBudget memory, Random& random, Timestamp epoch)
      : CafRuntime(0, std::move(memory), random), epoch_(epoch) {
    scheduler_.run();
  }
  ~TestRuntime() override {
    scheduler_.run();
    scheduler_.clock().cancel_all();
  }

  [[nodiscard]] Instant now() const override { return scheduler_.clock().now(); }
  [[nodiscard]] Timestamp wall() const override { return epoch_ + now().time_since_epoch(); }

  [[nodiscard]] BlockingPool& pool() override { return pool_; }

  [[nodiscard]] size_t runnable() override {
    auto& jobs = scheduler_.jobs;
    if (frozen_nodes_ > 0) {
      std::erase_if(jobs, [](caf::resumable* job) {
        const auto* host = dynamic_cast<Context*>(job);
        auto* node = dynamic_cast<SimulatedNode*>(
            host != nullptr ? &host->runtime() : &dynamic_cast<SteppedPool::Job&>(*job).runtime);
        return node != nullptr && node->detains(job);
      });
    }
    return jobs.size();
  }

  void run_one(size_t index) override {
    auto& jobs = scheduler_.jobs;
    std::swap(jobs.front(), jobs.at(index));
    scheduler_.run_once();
  }

  [[nodiscard]] std::optional<Instant> next_timer() const override {
    const auto& schedule = scheduler_.clock().schedule();
    return schedule.empty() ? std::nullopt : std::optional(schedule.begin()->first);
  }

  void advance_to(Instant time) override {
    scheduler_.advance_time(std::max(time - now(), Duration::zero()));
  }

  std::unique_ptr<NodeRuntime> add_node(MemoryBudget memory) override {
    return std::make_unique<SimulatedNode>(*this, system(), frozen_nodes_, std::move(memory));
  }

 private:
  Scheduler& scheduler_ = dynamic_cast<Scheduler&>(system().scheduler());
  SteppedPool pool_{*this, system()};
  size_t frozen_nodes_ = 0;
  Timestamp epoch_;
};

}  // namespace

std::unique_ptr<SteppedRuntime> make_stepped_runtime(MemoryBudget memory, Random& random,
                                                     Timestamp epoch) {
  return std::make_unique<TestRuntime>(std::move(memory), random, epoch);
}

}  // namespace weir::sim
