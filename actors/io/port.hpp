#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "actors/io/acceptor.hpp"
#include "actors/runtime/credit.hpp"
#include "messages/base/file.hpp"
#include "messages/base/tls.hpp"
#include "messages/base/units.hpp"
#include "messages/protocols/reply.hpp"

namespace weir {

struct PortSettings {
  uint64_t max_connections = 10'000;  ///< Further callers wait to be accepted.
  Duration idle_timeout = 30s;
  uint64_t max_request_bytes = 64 * kib;
  std::optional<TlsContext> tls;
};

/// An accepted connection, with or without TLS. Its tasks run one at a time on the socket loop, and
/// none after it is closed.
class Connection {
 public:
  virtual ~Connection() = default;

  [[nodiscard]] virtual const std::string& peer() const = 0;
  /// The port's, when it was accepted.
  [[nodiscard]] virtual const PortSettings& settings() const = 0;

  /// `then` gets no bytes once the peer has ended or failed. It waits while memory is short.
  virtual void read(UniqueFunction<void(std::string_view)> then) = 0;
  /// The same for bytes that will be thrown away, and so need no memory.
  virtual void skip(UniqueFunction<void(std::string_view)> then) = 0;
  virtual void write(std::string bytes, Task then) = 0;
  /// Closes it unless this is called again in time.
  virtual void limit_wait(Duration timeout) = 0;
  virtual void after(Duration delay, Task task) = 0;
  /// Gives the peer time to read what it was sent, while its own bytes are thrown away.
  virtual void close_gently() = 0;
  virtual void close() = 0;

  /// Says how much its session has of an unfinished request.
  virtual void hold(uint64_t bytes) = 0;
  /// Says that a request is whole. Its bytes count for as long as the result lives.
  virtual std::shared_ptr<Credit::Grant> complete(uint64_t bytes) = 0;

  /// A reply that any thread can answer.
  template <class T, class Handler>
  Reply<T> reply(Handler handler) {
    return Reply<T>([post = poster(), handler = std::move(handler)](Result<T> outcome) mutable {
      post([handler = std::move(handler), outcome = std::move(outcome)]() mutable {
        handler(std::move(outcome));
      });
    });
  }

 private:
  virtual std::function<void(Task)> poster() = 0;
};

/// One protocol's side of a connection, which owns it.
class Session {
 public:
  virtual ~Session() = default;
  virtual void start() = 0;
  /// Its request has stalled while memory is short, so it must let go of what it holds. Its read
  /// has been called off.
  virtual void shed() = 0;
  /// Whether clients send again what was not answered.
  [[nodiscard]] virtual bool is_acknowledged() const = 0;
};

/// Serves a listening socket on the socket loop. Its connections run side by side.
class ListeningPort {
 public:
  using SessionMaker = std::function<std::unique_ptr<Session>(Connection&)>;

  /// `settings` is asked for each new connection.
  ListeningPort(Reactor& reactor, Descriptor listener,
                const std::function<PortSettings()>& settings, SessionMaker make_session,
                const MemoryBudget& memory);
  /// Closes its connections.
  ~ListeningPort();

 private:
  class Socket;
  struct Shared;

  std::shared_ptr<Shared> shared_;
  std::optional<SocketAcceptor> acceptor_;
};

}  // namespace weir
