#include "actors/io/acceptor.hpp"

#include <cerrno>
#include <mutex>

#include "actors/io/socket.hpp"

namespace weir {

Result<std::optional<Accepted>> accept_next(int listener) {
  SocketAddress peer;
  Descriptor socket(::accept4(listener, peer.get(), &peer.size, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (socket) return Accepted{std::move(socket), peer.numeric()};
  if (errno == EAGAIN || errno == ECONNABORTED) return std::nullopt;
  return fail(os_error("cannot accept a connection"));
}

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
    if (has_room && !has_room()) return pause.set(accept_pause, next_turn());
    auto next = accept_next(listener.get());
    if (!next) {
      if (on_error) on_error(next.error());
      return pause.set(accept_pause, next_turn());
    }
    reactor.when(Reactor::Event::readable, listener.get(), next_turn());
    if (auto& caller = *next) handler(std::move(caller->socket), caller->peer);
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
