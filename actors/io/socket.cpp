#include "actors/io/socket.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "messages/base/units.hpp"

namespace weir {
namespace {

void set_option(int socket, int level, int name, int value) {
  ::setsockopt(socket, level, name, &value, sizeof value);
}

/// Has the kernel send at once, and notice within a minute that a silent peer is gone.
void set_tcp_options(int socket) {
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 30);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, 3);
}

Descriptor make_socket(const SocketAddress& address, int type = SOCK_STREAM) {
  return Descriptor(::socket(address.storage.ss_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

}  // namespace

Address SocketAddress::numeric() const {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  ::getnameinfo(get(), size, host.data(), host.size(), port.data(), port.size(),
                NI_NUMERICHOST | NI_NUMERICSERV);
  return {host.data(), static_cast<uint16_t>(parse_count(port.data()).value_or(0))};
}

bool SocketAddress::is_loopback() const {
  const std::string host = numeric().host;
  return host.starts_with("127.") || host == "::1" || host.starts_with("::ffff:127.");
}

Result<std::vector<SocketAddress>> resolve(const Address& address) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  const int code =
      ::getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found);
  if (code != 0) {
    return fail(Code::unavailable, "cannot resolve {}: {}", address.host, ::gai_strerror(code));
  }
  std::vector<SocketAddress> all;
  for (const addrinfo* at = found; at != nullptr; at = at->ai_next) {
    // IPv4 first: "localhost" means 127.0.0.1 to more programs than it means ::1.
    SocketAddress& one = *all.emplace(at->ai_family == AF_INET ? all.begin() : all.end());
    std::memcpy(&one.storage, at->ai_addr, one.size = at->ai_addrlen);
  }
  ::freeaddrinfo(found);
  return all;
}

std::string host_name() {
  std::array<char, 256> name{};
  return ::gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "weir";
}

Result<Descriptor> listen_on(const Address& address) {
  WEIR_LET(candidates, resolve(address));
  const SocketAddress& chosen = candidates.front();
  Descriptor socket = make_socket(chosen);
  if (socket) set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  if (!socket || ::bind(socket.get(), chosen.get(), chosen.size) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0) {
    return fail(os_error("cannot listen on " + address.text()));
  }
  // Accepted sockets inherit them.
  set_tcp_options(socket.get());
  return socket;
}

Result<Descriptor> receive_on(const Address& address) {
  WEIR_LET(candidates, resolve(address));
  const SocketAddress& chosen = candidates.front();
  Descriptor socket = make_socket(chosen, SOCK_DGRAM);
  if (!socket || ::bind(socket.get(), chosen.get(), chosen.size) != 0)
    return fail(os_error("cannot listen for UDP on " + address.text()));
  set_option(socket.get(), SOL_SOCKET, SO_RCVBUF, 8 * mib);
  return socket;
}

Result<Descriptor> start_connecting(const SocketAddress& address) {
  Descriptor socket = make_socket(address);
  if (!socket ||
      (::connect(socket.get(), address.get(), address.size) != 0 && errno != EINPROGRESS)) {
    return fail(os_error("cannot connect to " + address.numeric().text()));
  }
  set_tcp_options(socket.get());
  return socket;
}

Result<Descriptor> connect_to(const Address& address, Duration timeout) {
  WEIR_LET(candidates, resolve(address));
  Result<Descriptor> outcome;
  for (const SocketAddress& candidate : candidates) {
    outcome = start_connecting(candidate);
    if (!outcome) continue;
    pollfd wanted{outcome->get(), POLLOUT, 0};
    const bool answered = ::poll(&wanted, 1, static_cast<int>(timeout / 1ms)) == 1;
    errno = answered ? socket_error(outcome->get()) : ETIMEDOUT;
    if (errno == 0) break;
    outcome = fail(os_error("cannot connect to " + address.text()));
  }
  return outcome;
}

int socket_error(int socket) {
  int error = 0;
  socklen_t size = sizeof error;
  return ::getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size) == 0 ? error : errno;
}

}  // namespace weir
