#include "actors/runtime/work_queue.hpp"

#include <condition_variable>
#include <list>
#include <mutex>

#include "messages/base/log.hpp"

namespace weir {

struct WorkQueue::State : std::enable_shared_from_this<State> {
  State(BlockingPool& given_pool, Settings given) : pool(given_pool), settings(given) {}

  /// Each job is a turn of its own in the pool, so that a long line keeps no other waiting.
  Task turn() {
    return [self = shared_from_this()] { self->run_next(); };
  }

  void run_next() {
    std::unique_lock lock(mutex);
    if (!waiting.empty()) {
      Job job = std::move(waiting.front());
      waiting.pop_front();
      ++running;
      lock.unlock();
      try {
        std::exchange(job, {})(true);
      } catch (const std::exception& exception) {
        log::error("a background job failed: {}", exception.what());
      }
      lock.lock();
      --running;
      ended.notify_all();
    }
    if (waiting.size() < turns - running) {
      --turns;
      return;
    }
    lock.unlock();
    pool.post_next(turn(), settings.urgent);
  }

  BlockingPool& pool;
  const Settings settings;
  std::mutex mutex;
  std::condition_variable ended;
  std::list<Job> waiting;
  size_t turns = 0;  ///< In the pool, waiting or running.
  size_t running = 0;
  bool closed = false;
};

WorkQueue::WorkQueue(BlockingPool& pool, Settings settings)
    : state_(std::make_shared<State>(pool, settings)) {}

void WorkQueue::submit(Job job) const {
  std::unique_lock lock(state_->mutex);
  if (state_->closed || state_->waiting.size() >= state_->settings.most_waiting) {
    lock.unlock();
    return job(false);
  }
  state_->waiting.push_back(std::move(job));
  if (state_->turns == state_->settings.width) return;
  ++state_->turns;
  lock.unlock();
  state_->pool.post(state_->turn(), state_->settings.urgent);
}

void WorkQueue::close() const {
  std::unique_lock lock(state_->mutex);
  state_->closed = true;
  std::list<Job> refused = std::exchange(state_->waiting, {});
  lock.unlock();
  for (Job& job : refused) job(false);
  lock.lock();
  state_->ended.wait(lock, [&] { return state_->running == 0; });
}

}  // namespace weir
