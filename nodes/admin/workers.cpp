#include "nodes/admin/workers.hpp"

#include <pthread.h>

namespace weir {

void Workers::submit(Job job) {
  constexpr size_t most_waiting = 256;
  std::unique_lock lock(mutex_);
  if (closed_ || jobs_.size() >= most_waiting) {
    lock.unlock();
    return job(false);
  }
  jobs_.push_back(std::move(job));
  if (jobs_.size() > idle_ && threads_.size() < most_threads_)
    threads_.emplace_back([this] { serve(); });
  changed_.notify_one();
}

void Workers::serve() {
  pthread_setname_np(pthread_self(), name_);
  while (true) {
    std::unique_lock lock(mutex_);
    ++idle_;
    changed_.wait(lock, [&] { return closed_ || !jobs_.empty(); });
    --idle_;
    if (closed_) return;
    Job job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job(true);
  }
}

void Workers::close() {
  std::unique_lock lock(mutex_);
  closed_ = true;
  std::vector<std::thread> threads = std::exchange(threads_, {});
  std::deque<Job> refused = std::exchange(jobs_, {});
  lock.unlock();
  changed_.notify_all();
  for (Job& job : refused) job(false);
  for (std::thread& thread : threads) thread.join();
}

}  // namespace weir
