#include "actors/io/served_socket.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>

#include "messages/base/units.hpp"

namespace weir {
namespace {

ServedSocket::Moved moved_by(ssize_t outcome, ServedSocket::Obstacle wait) {
  if (outcome > 0) return {static_cast<size_t>(outcome)};
  if (outcome == 0) return {0, ServedSocket::Obstacle::ended};
  return {0, errno == EAGAIN || errno == EINTR ? wait : ServedSocket::Obstacle::failed};
}

}  // namespace

ServedSocket::ServedSocket(int socket, const std::optional<TlsContext>& tls) : socket_(socket) {
  if (!tls) return;
  session_ = std::shared_ptr<SSL>(SSL_new(tls->get()), SSL_free);
  require(session_ && SSL_set_fd(session_.get(), socket) == 1, "OpenSSL makes a session");
  SSL_set_accept_state(session_.get());
  SSL_set_mode(session_.get(), SSL_MODE_ENABLE_PARTIAL_WRITE);
  // Many clients just close.
  SSL_set_options(session_.get(), SSL_OP_IGNORE_UNEXPECTED_EOF);
  // One that only writes would close on an unread ticket, and the reset would take its last bytes.
  SSL_set_num_tickets(session_.get(), 0);
}

ServedSocket::Obstacle ServedSocket::tls_obstacle() {
  switch (SSL_get_error(session_.get(), 0)) {
    case SSL_ERROR_WANT_READ: return Obstacle::until_readable;
    case SSL_ERROR_WANT_WRITE: return Obstacle::until_writable;
    case SSL_ERROR_ZERO_RETURN: return Obstacle::ended;
    case SSL_ERROR_SSL: tls_failure_ = take_tls_error(); return Obstacle::failed;
    default: tls_failure_ = "the connection broke"; return Obstacle::failed;
  }
}

ServedSocket::Moved ServedSocket::read(std::span<char> room) {
  if (!session_)
    return moved_by(::read(socket_, room.data(), room.size()), Obstacle::until_readable);
  if (!tls_failure_.empty()) return {0, Obstacle::failed};
  ERR_clear_error();
  size_t filled = 0;
  for (size_t got = 0; filled < room.size(); filled += got) {
    if (SSL_read_ex(session_.get(), &room[filled], room.size() - filled, &got) == 1) continue;
    // The next read meets it again.
    const Obstacle obstacle = tls_obstacle();
    return {filled, filled > 0 ? Obstacle::none : obstacle};
  }
  return {filled};
}

ServedSocket::Moved ServedSocket::write(std::string_view bytes) {
  if (!session_)
    return moved_by(::write(socket_, bytes.data(), bytes.size()), Obstacle::until_writable);
  if (!tls_failure_.empty()) return {0, Obstacle::failed};
  ERR_clear_error();
  size_t written = 0;
  if (SSL_write_ex(session_.get(), bytes.data(), bytes.size(), &written) == 1) return {written};
  return {0, tls_obstacle()};
}

size_t ServedSocket::unread_bytes() const {
  int bytes = 0;
  return ::ioctl(socket_, FIONREAD, &bytes) == 0 ? static_cast<size_t>(bytes) : SIZE_MAX / 2;
}

bool ServedSocket::in_handshake() const {
  return session_ && SSL_is_init_finished(session_.get()) == 0;
}

size_t ServedSocket::held_bytes() const {
  if (!session_ || SSL_in_before(session_.get()) != 0) return 0;
  if (in_handshake()) return 48 * kib;
  const bool in_record = std::string_view(SSL_rstate_string(session_.get())) == "RB";
  return in_record || SSL_has_pending(session_.get()) != 0 ? 17 * kib : 0;
}

}  // namespace weir
