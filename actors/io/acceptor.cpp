#include "actors/io/acceptor.hpp"

#include <cerrno>
#include <mutex>

#include "actors/io/socket.hpp"

namespace weir {

struct SocketAcceptor::State : std::enable_shared_from_this<State> {
  explicit State(Reactor& loop) : reactor(loop) {}

  Task next_turn() {
    return [weak = weak_from_this()] {
      if (const auto self = weak.lock()) self->accept();
    };
  }

  void accept() {
    const std::lock_guard lock(mutex);
    if (!listener) return;
    if (has_room && !has_room()) return pause.set(50ms, next_turn());
    SocketAddress peer;
    Descriptor socket(
        ::accept4(listener.get(), peer.get(), &peer.size, SOCK_NONBLOCK | SOCK_CLOEXEC));
    // Out of descriptors, most likely, and the socket would stay readable.
    if (!socket && errno != EAGAIN && errno != ECONNABORTED) {
      if (on_error) on_error(os_error("cannot accept a connection"));
      return pause.set(50ms, next_turn());
    }
    reactor.when(Reactor::Event::readable, listener.get(), next_turn());
    if (socket) handler(std::move(socket), peer.numeric());
  }

  Reactor& reactor;
  std::mutex mutex;
  Descriptor listener;
  Handler handler;
  std::function<bool()> has_room;
  std::function<void(const Error&)> on_error;
  Reactor::Timer pause{reactor};
};

SocketAcceptor::SocketAcceptor(Reactor& reactor, Descriptor listener, Handler handler,
                               std::function<bool()> has_room,
                               std::function<void(const Error&)> on_error)
    : state_(std::make_shared<State>(reactor)) {
  state_->listener = std::move(listener);
  state_->handler = std::move(handler);
  state_->has_room = std::move(has_room);
  state_->on_error = std::move(on_error);
  reactor.post(state_->next_turn());
}

SocketAcceptor::~SocketAcceptor() {
  const std::lock_guard lock(state_->mutex);
  state_->reactor.forget(state_->listener.get());
  state_->listener = {};
}

}  // namespace weir
