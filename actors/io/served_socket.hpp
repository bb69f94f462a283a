#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "messages/base/tls.hpp"

struct ssl_st;

namespace weir {

/// Reads and writes an accepted, non-blocking socket, through TLS if there is a context. The
/// handshake is part of the first reads. It neither owns the socket nor buffers plain bytes.
class ServedSocket {
 public:
  enum class Obstacle : uint8_t { none, until_readable, until_writable, ended, failed };

  /// Some bytes, or else an obstacle.
  struct Moved {
    size_t bytes = 0;
    Obstacle obstacle = Obstacle::none;
  };

  ServedSocket(int socket, const std::optional<TlsContext>& tls);

  Moved read(std::span<char> room);
  /// After an obstacle, it must be given the same bytes again.
  Moved write(std::string_view bytes);

  /// What the kernel has for it.
  [[nodiscard]] size_t unread_bytes() const;
  [[nodiscard]] bool in_handshake() const;
  /// About what TLS holds for a handshake or a record that is unfinished.
  [[nodiscard]] size_t held_bytes() const;
  /// Why TLS has failed, if it has.
  [[nodiscard]] const std::string& tls_failure() const { return tls_failure_; }

 private:
  Obstacle tls_obstacle();

  int socket_;
  std::shared_ptr<ssl_st> session_;
  std::string tls_failure_;
};

}  // namespace weir
