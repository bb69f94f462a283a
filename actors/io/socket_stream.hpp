#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "actors/io/reactor.hpp"
#include "messages/base/tls.hpp"

struct ssl_st;

namespace weir {

/// Reads and writes a connected, non-blocking socket, through TLS if there is a context. The
/// handshake is part of the first reads or writes. It neither owns the socket nor buffers plain
/// bytes.
class SocketStream {
 public:
  enum class Obstacle : uint8_t { none, until_readable, until_writable, ended, failed };

  /// Some bytes, or else an obstacle.
  struct Moved {
    size_t bytes = 0;
    Obstacle obstacle = Obstacle::none;

    [[nodiscard]] bool is_over() const { return obstacle >= Obstacle::ended; }
  };

  /// For a socket that was accepted.
  SocketStream(int socket, const std::optional<TlsContext>& tls);
  /// The server's certificate must be for `host`, a name or an address, unless that is empty.
  static SocketStream dialled(int socket, const std::optional<TlsContext>& tls,
                              const std::string& host);

  /// Takes the handshake further, and no more than that.
  Moved handshake();
  Moved read(std::span<char> room);
  /// What it has not taken must be the start of the next write. `more` says that one follows.
  Moved write(std::string_view bytes, bool more = false);

  /// Has the loop run `task` once the obstacle may be gone.
  void await(Reactor& reactor, Obstacle obstacle, Task task) const;
  /// What the next read has to wait for. The kernel does not announce what TLS has taken from it.
  [[nodiscard]] Obstacle before_reading() const {
    return held_bytes() > 0 ? Obstacle::none : Obstacle::until_readable;
  }

  /// Both as the kernel sees them, so with what TLS adds.
  [[nodiscard]] uint64_t sent_bytes() const;
  [[nodiscard]] uint64_t received_bytes() const;
  /// What the kernel has for it.
  [[nodiscard]] size_t unread_bytes() const;
  [[nodiscard]] bool in_handshake() const;
  /// About what TLS holds for a handshake or a record that is unfinished.
  [[nodiscard]] size_t held_bytes() const;

  /// The `errno` that has ended it, or 0 if the peer or TLS has.
  [[nodiscard]] int system_error() const { return system_error_; }
  /// Why TLS has failed, if it has, in OpenSSL's words.
  [[nodiscard]] const std::string& tls_failure() const { return tls_failure_; }
  /// What is wrong with the peer's certificate, if anything.
  [[nodiscard]] std::string certificate_fault() const;
  /// Either of those two, as a client reports it.
  [[nodiscard]] std::string describe_tls_failure() const;

 private:
  Moved moved_by(ssize_t outcome, Obstacle wait, uint64_t& total);
  Obstacle tls_obstacle();
  void cork(int on) const;

  int socket_;
  std::shared_ptr<ssl_st> session_;
  uint64_t sent_bytes_ = 0;
  uint64_t received_bytes_ = 0;
  int system_error_ = 0;
  std::string tls_failure_;
};

/// Without `files.ca` it trusts the system's authorities, and without `files.cert` it shows none.
Result<TlsContext> client_tls_context(const TlsFiles& files);

/// Room for a read, which is the calling thread's, so that a connection needs none of its own.
std::span<char> read_buffer();

}  // namespace weir
