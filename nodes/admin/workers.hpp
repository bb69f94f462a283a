#pragma once

#include <condition_variable>
#include <deque>
#include <thread>
#include <vector>

#include "messages/protocols/reply.hpp"

namespace weir {

/// Threads for work that blocks, started as they are needed. Thread-safe.
class Workers {
 public:
  Workers(const char* name, size_t most_threads) : name_(name), most_threads_(most_threads) {}
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers() { close(); }

  /// Answers `done` with what `work` returns.
  template <class T, class Work>
  void run(Reply<T> done, Work work) {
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

  /// Waits for the work in hand, and refuses the rest.
  void close();

 private:
  using Job = UniqueFunction<void(bool admitted)>;

  void submit(Job job);
  void serve();

  const char* name_;
  size_t most_threads_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Job> jobs_;
  size_t idle_ = 0;
  bool closed_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace weir
