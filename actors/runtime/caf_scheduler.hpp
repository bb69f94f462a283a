#pragma once

#include <caf/policy/work_sharing.hpp>

#include <algorithm>
#include <thread>

#include "messages/base/processors.hpp"
#include "messages/base/time.hpp"

namespace weir {

/// CAF's one queue for all threads, which sleep when it is empty; its work stealing would poll.
///
/// A small machine has more threads than cores, so that a long turn holds nobody up. Waking those
/// for every message would only have them push each other off the cores. So a thread is woken only
/// while fewer than one a core are in a turn that is still short.
struct SchedulerPolicy : caf::policy::work_sharing {
  static constexpr Duration long_turn = 2ms;

  struct coordinator_data : work_sharing::coordinator_data {
    using work_sharing::coordinator_data::coordinator_data;

    /// It lets go of the lock first, which the woken thread needs.
    void wake_if_due(std::unique_lock<std::mutex> held) {
      const Instant recent = Instant::clock::now() - long_turn;
      const auto is_short = [&](Instant began) { return began > recent; };
      const bool is_due = !queue.empty() && std::ranges::count_if(turns, is_short) < cores;
      held.unlock();
      if (is_due) cv.notify_one();
    }

    std::vector<Instant> turns;  ///< By thread, when its turn began.
    std::ptrdiff_t cores = processors();
  };

  void central_enqueue(auto* coordinator, caf::resumable* job) {
    coordinator_data& shared = coordinator->data();
    std::unique_lock lock(shared.lock);
    shared.queue.push_back(job);
    shared.wake_if_due(std::move(lock));
  }
  void external_enqueue(auto* worker, caf::resumable* job) {
    central_enqueue(worker->parent(), job);
  }
  void internal_enqueue(auto* worker, caf::resumable* job) { external_enqueue(worker, job); }
  void resume_job_later(auto* worker, caf::resumable* job) { external_enqueue(worker, job); }

  caf::resumable* dequeue(auto* worker) {
    coordinator_data& shared = worker->parent()->data();
    std::unique_lock lock(shared.lock);
    shared.turns.resize(worker->parent()->num_workers());
    shared.turns[worker->id()] = Instant::min();
    shared.cv.wait(lock, [&] { return !shared.queue.empty(); });
    caf::resumable* job = shared.queue.front();
    shared.queue.pop_front();
    shared.turns[worker->id()] = Instant::clock::now();
    shared.wake_if_due(std::move(lock));
    return job;
  }

  void before_shutdown(auto* worker) {
    coordinator_data& shared = worker->parent()->data();
    std::unique_lock lock(shared.lock);
    shared.turns[worker->id()] = Instant::min();
    shared.wake_if_due(std::move(lock));
  }
};

}  // namespace weir
