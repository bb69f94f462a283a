#include "actors/io/dial.hpp"

#include <cerrno>
#include <mutex>

namespace weir {
namespace {

/// Owned by its waits in the loop.
class Dial : public std::enable_shared_from_this<Dial> {
 public:
  Dial(Reactor& reactor, const Address& name, std::vector<SocketAddress> addresses,
       Duration timeout, Reply<Descriptor> done)
      : reactor_(reactor),
        action_("cannot connect to " + name.text()),
        addresses_(std::move(addresses)),
        timeout_(timeout),
        done_(std::move(done)) {}

  void start() {
    const std::lock_guard lock(mutex_);
    try_next({Code::unavailable, action_});
  }

 private:
  /// A task that does nothing once the present address has been given up.
  Task step(void (Dial::*method)()) {
    return [self = shared_from_this(), method, tried = tried_] {
      const std::lock_guard lock(self->mutex_);
      if (self->done_ && tried == self->tried_) (*self.*method)();
    };
  }

  Descriptor stop_waiting() {
    timer_.cancel();
    if (socket_) reactor_.forget(socket_.get());
    return std::exchange(socket_, {});
  }

  void try_next(const Error& last) {
    stop_waiting();
    if (tried_ == addresses_.size()) return done_(fail(last));
    auto started = start_connecting(addresses_[tried_++]);
    if (!started) return try_next(started.error());
    socket_ = std::move(*started);
    timer_.set(timeout_, step(&Dial::on_timeout));
    await_outcome();
  }

  void await_outcome() {
    reactor_.when(Reactor::Event::writable, socket_.get(), step(&Dial::on_writable));
  }

  void on_timeout() { try_next({Code::unavailable, action_ + ": no answer"}); }

  void on_writable() {
    int error = socket_error(socket_.get());
    SocketAddress own;
    SocketAddress peer;
    if (error == 0 && ::getpeername(socket_.get(), peer.get(), &peer.size) != 0)
      return await_outcome();
    // Dialling a closed local port can connect a socket to itself, which would swallow all it
    // sends.
    if (error == 0 && ::getsockname(socket_.get(), own.get(), &own.size) == 0 &&
        own.numeric() == peer.numeric())
      error = ECONNREFUSED;
    if (error == 0) return done_(stop_waiting());
    errno = error;
    try_next(os_error(action_));
  }

  Reactor& reactor_;
  std::string action_;
  std::vector<SocketAddress> addresses_;
  Duration timeout_;
  Reply<Descriptor> done_;
  std::mutex mutex_;
  size_t tried_ = 0;
  Descriptor socket_;
  Reactor::Timer timer_{reactor_};
};

}  // namespace

void dial(Reactor& reactor, const Address& name, std::vector<SocketAddress> addresses,
          Duration timeout, Reply<Descriptor> done) {
  std::make_shared<Dial>(reactor, name, std::move(addresses), timeout, std::move(done))->start();
}

void dial(Reactor& reactor, BlockingPool& pool, const Address& name, Duration timeout,
          Reply<Descriptor> done) {
  pool.post([&reactor, name, timeout, done = std::move(done)]() mutable {
    auto addresses = resolve(name);
    if (!addresses) return done(fail(addresses.error()));
    dial(reactor, name, std::move(*addresses), timeout, std::move(done));
  });
}

}  // namespace weir
