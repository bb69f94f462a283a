#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "messages/base/file.hpp"
#include "messages/protocols/reply.hpp"

namespace weir {

/// Runs fdatasync on a thread of its own, so that writing goes on meanwhile. One call covers every
/// write that came before it.
class Syncer {
 public:
  Syncer() : thread_([this] { run(); }) {}
  Syncer(const Syncer&) = delete;
  Syncer& operator=(const Syncer&) = delete;

  /// Finishes the requests that it has.
  ~Syncer();

  /// Answers once what has been written to `file` so far is on disk. After one failure every
  /// request for that file fails: a second sync can succeed with the data gone.
  void request(std::shared_ptr<const File> file, Reply<> done);

 private:
  struct Request {
    std::shared_ptr<const File> file;
    Reply<> done;
  };

  void run();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Request> requests_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace weir
