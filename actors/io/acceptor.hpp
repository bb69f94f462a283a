#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "actors/io/reactor.hpp"
#include "messages/base/address.hpp"

namespace weir {

struct Accepted {
  Descriptor socket;
  Address peer;
};

/// The next caller at a listening socket, if there is one. After a failure, most likely for want of
/// descriptors, the socket stays readable, so the next try must wait for `accept_pause`.
Result<std::optional<Accepted>> accept_next(int listener);
inline constexpr Duration accept_pause = 50ms;

/// Takes the connections of a listening socket, one at a time and on the socket loop. Its functions
/// are not called once it has been destroyed.
class SocketAcceptor {
 public:
  using Handler = std::function<void(Descriptor socket, const Address& peer)>;

  /// While `has_room` says no, callers wait in the kernel's queue.
  SocketAcceptor(Reactor& reactor, Descriptor listener, Handler handler,
                 std::function<bool()> has_room = {},
                 std::function<void(const Error&)> on_error = {});
  SocketAcceptor(const SocketAcceptor&) = delete;
  SocketAcceptor& operator=(const SocketAcceptor&) = delete;
  ~SocketAcceptor();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace weir
