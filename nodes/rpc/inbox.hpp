#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "actors/runtime/ordering.hpp"
#include "messages/protocols/reply.hpp"
#include "nodes/client/wakeup.hpp"

namespace weir::rpc {

/// The way from actors back to the RPC thread. Only `post` is thread-safe.
class Inbox {
 public:
  void post(Task task);

  /// Runs posted tasks until the promise is dropped.
  kj::Promise<void> serve();

  /// Drops what is posted from now on.
  void close();

 private:
  std::mutex mutex_;
  std::vector<Task> tasks_;
  bool closed_ = false;
  Wakeup wakeup_;
};

/// Calls `send` with a reply that any thread may answer, and promises its outcome.
template <class T = void, class Sender>
kj::Promise<Result<T>> ask(Sender send) {
  static char baton = 0;
  auto pair = kj::newPromiseAndCrossThreadFulfiller<Result<T>>();
  send(Reply<T>([fulfiller = std::move(pair.fulfiller)](Result<T> outcome) mutable {
    ordering::hand_over(&baton);
    fulfiller->fulfill(std::move(outcome));
  }));
  return pair.promise.then([](Result<T>&& outcome) {
    ordering::take_over(&baton);
    return std::move(outcome);
  });
}

}  // namespace weir::rpc
