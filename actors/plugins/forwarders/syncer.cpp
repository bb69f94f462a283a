#include "actors/plugins/forwarders/syncer.hpp"

namespace weir {

Syncer::~Syncer() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void Syncer::request(std::shared_ptr<const File> file, Reply<> done) {
  const std::lock_guard lock(mutex_);
  requests_.push_back({std::move(file), std::move(done)});
  changed_.notify_one();
}

void Syncer::run() {
  pthread_setname_np(pthread_self(), "syncer");
  std::weak_ptr<const File> last;
  Result<> outcome;
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return stopping_ || !requests_.empty(); });
    if (requests_.empty()) return;
    std::vector<Request> round = std::exchange(requests_, {});
    lock.unlock();
    for (Request& request : round) {
      // A file's first request in a round syncs for those that follow it, and a failure sticks.
      const bool same_file = last.lock() == request.file;
      if (!same_file || (outcome && &request == &round.front())) outcome = request.file->sync();
      last = request.file;
      request.done(outcome);
    }
  }
}

}  // namespace weir
