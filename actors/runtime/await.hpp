#pragma once

#include <future>
#include <string>

#include "messages/base/units.hpp"
#include "messages/protocols/reply.hpp"

namespace weir {

/// Calls `send` with a reply, and blocks until that is answered. For threads that are not actors.
template <class T = void, class Sender>
Result<T> await(std::string_view whom, Duration timeout, Sender send) {
  std::promise<Result<T>> promise;
  auto future = promise.get_future();
  send(Reply<T>([promise = std::move(promise)](Result<T> outcome) mutable {
    promise.set_value(std::move(outcome));
  }));
  if (future.wait_for(timeout) == std::future_status::ready) return future.get();
  return fail(Code::unavailable,
              std::string(whom) + " did not answer in " + format_duration(timeout));
}

}  // namespace weir
