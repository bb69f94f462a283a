#pragma once

#include <sys/socket.h>

#include <string>
#include <vector>

#include "messages/base/address.hpp"
#include "messages/base/file.hpp"
#include "messages/base/time.hpp"

/// Sockets, all of them non-blocking.
namespace weir {

struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;

  [[nodiscard]] sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }
  [[nodiscard]] Address numeric() const;
  [[nodiscard]] bool is_loopback() const;
};

/// Blocks while a name is looked up.
Result<std::vector<SocketAddress>> resolve(const Address& address);

std::string host_name();

Result<Descriptor> listen_on(const Address& address);
/// For UDP.
Result<Descriptor> receive_on(const Address& address);

/// The connection is made, or has failed, once the socket is writable; `socket_error` tells which.
Result<Descriptor> start_connecting(const SocketAddress& address);

/// Tries each of a name's addresses in turn, and blocks meanwhile.
Result<Descriptor> connect_to(const Address& address, Duration timeout);

/// The error pending on a socket, as an `errno` value, or 0.
int socket_error(int socket);

}  // namespace weir
