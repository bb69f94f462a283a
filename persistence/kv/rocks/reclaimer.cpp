#include "persistence/kv/rocks/reclaimer.hpp"

#include <pthread.h>

namespace weir::rocks {

Reclaimer::Reclaimer(rocksdb::DB& db) : db_(db), thread_([this] { run(); }) {}

Reclaimer::~Reclaimer() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  db_.DisableManualCompaction();
  thread_.join();
}

void Reclaimer::request(rocksdb::ColumnFamilyHandle* family, std::string_view from,
                        std::string_view to) {
  const std::lock_guard lock(mutex_);
  ranges_[{family, std::string(from)}] = to;
  changed_.notify_one();
}

void Reclaimer::run() {
  pthread_setname_np(pthread_self(), "reclaimer");
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return stopping_ || !ranges_.empty(); });
    if (stopping_) return;
    auto round = std::exchange(ranges_, {});
    lock.unlock();
    rocksdb::CompactRangeOptions options;
    options.exclusive_manual_compaction = false;
    for (const auto& [start, end] : round) {
      const rocksdb::Slice from(start.second);
      const rocksdb::Slice to(end);
      // A failure here fails the next write too, which is where it is dealt with.
      if (!db_.CompactRange(options, start.first, &from, &to).ok()) break;
    }
    lock.lock();
  }
}

}  // namespace weir::rocks
