#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "messages/base/tls.hpp"

struct ssl_st;

namespace weir {

/// Turns a link's messages into the bytes of a connection and back: each has its size in front, and
/// all go through mutual TLS if there is a context. It touches no socket.
class Channel {
 public:
  Channel(const std::optional<TlsContext>& tls, bool dialled);

  void send(std::string_view message);
  /// The messages that `bytes` complete. After an error the connection must be closed.
  Result<std::vector<std::string>> receive(std::string_view bytes);

  /// Moves what is to be written to the end of `out`.
  void take_output(std::vector<char>& out);

 private:
  Result<> decrypt(std::string_view bytes);
  [[nodiscard]] Error tls_failure() const;
  void encrypt();

  std::shared_ptr<ssl_st> session_;
  std::string inbound_;
  std::string outbound_;
  bool greeted_ = false;
};

}  // namespace weir
