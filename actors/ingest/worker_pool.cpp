#include "actors/ingest/worker_pool.hpp"

namespace weir {
namespace {

class WorkerActor final : public Actor, public protocol::IngestWorker {
 public:
  using Actor::Actor;

  /// It works for every pipe, so a fault in one request must not use up its restarts.
  void run(Task task, Reply<> done) override {
    ++tasks_run_;
    try {
      task();
    } catch (const std::exception& fault) {
      return probe().error({Code::internal, fault.what()});
    }
    done({});
  }

  [[nodiscard]] Details inspect() const override { return {{"tasks", std::to_string(tasks_run_)}}; }

 private:
  uint64_t tasks_run_ = 0;
};

std::string worker_name(size_t index) { return "worker:" + std::to_string(index); }

}  // namespace

WorkerPool::WorkerPool(Directory& directory, size_t count) {
  for (size_t i = 0; i < count; ++i)
    workers_.push_back({directory.at("/ingest/" + worker_name(i))});
}

std::vector<ActorSpec> WorkerPool::specs() const {
  std::vector<ActorSpec> specs;
  for (size_t i = 0; i < workers_.size(); ++i)
    specs.push_back(
        {.name = worker_name(i), .kind = "worker", .factory = factory_of<WorkerActor>()});
  return specs;
}

size_t WorkerPool::pick() const {
  const size_t first = turn_++;
  size_t best = first % workers_.size();
  uint64_t fewest = UINT64_MAX;
  for (size_t step = 0; step < workers_.size() && fewest > 0; ++step) {
    const size_t index = (first + step) % workers_.size();
    const auto& [cell, tasks] = workers_[index];
    if (tasks.used() >= fewest || cell->paused() || !cell->process()) continue;
    best = index;
    fewest = tasks.used();
  }
  return best;
}

void WorkerPool::run(size_t worker, Task task, Reply<> done) const {
  Ref<protocol::IngestWorker>(workers_[worker].cell)
      .tell(
          &protocol::IngestWorker::run,
          [task = std::move(task), counted = workers_[worker].tasks.take(1)]() mutable { task(); },
          std::move(done));
}

void WorkerPool::decode(uint64_t input_bytes, Task task) const {
  input_bytes < 4 * kib ? task() : run(pick(), std::move(task));
}

}  // namespace weir
