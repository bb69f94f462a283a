#include "actors/io/socket_stream.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cerrno>

#include "messages/base/units.hpp"

namespace weir {

SocketStream::SocketStream(int socket, const std::optional<TlsContext>& tls) : socket_(socket) {
  if (!tls) return;
  session_ = std::shared_ptr<SSL>(SSL_new(tls->get()), SSL_free);
  require(session_ && SSL_set_fd(session_.get(), socket) == 1, "OpenSSL makes a session");
  SSL_set_accept_state(session_.get());
  SSL_set_mode(session_.get(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  // Many peers just close.
  SSL_set_options(session_.get(), SSL_OP_IGNORE_UNEXPECTED_EOF);
  // One that only writes would close on an unread ticket, and the reset would take its last bytes.
  SSL_set_num_tickets(session_.get(), 0);
}

SocketStream SocketStream::dialled(int socket, const std::optional<TlsContext>& tls,
                                   const std::string& host) {
  SocketStream stream(socket, tls);
  SSL* session = stream.session_.get();
  if (session == nullptr) return stream;
  SSL_set_connect_state(session);
  if (!host.empty() && X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host.c_str()) != 1) {
    require(SSL_set1_host(session, host.c_str()) == 1, "OpenSSL checks the server's name");
    SSL_set_tlsext_host_name(session, host.c_str());
  }
  return stream;
}

SocketStream::Moved SocketStream::moved_by(ssize_t outcome, Obstacle wait, uint64_t& total) {
  if (outcome == 0) return {0, Obstacle::ended};
  if (outcome > 0) {
    total += static_cast<uint64_t>(outcome);
    return {static_cast<size_t>(outcome)};
  }
  if (errno == EAGAIN || errno == EINTR) return {0, wait};
  system_error_ = errno;
  return {0, Obstacle::failed};
}

SocketStream::Obstacle SocketStream::tls_obstacle() {
  const int cause = errno;
  switch (SSL_get_error(session_.get(), 0)) {
    case SSL_ERROR_WANT_READ: return Obstacle::until_readable;
    case SSL_ERROR_WANT_WRITE: return Obstacle::until_writable;
    case SSL_ERROR_SSL: tls_failure_ = take_tls_error(); return Obstacle::failed;
    case SSL_ERROR_ZERO_RETURN:
      // Once the peer has said goodbye, this is also what a failed write reports.
      if (cause == EPIPE || cause == ECONNRESET) system_error_ = cause;
      return Obstacle::ended;
    default: system_error_ = cause; return Obstacle::failed;
  }
}

SocketStream::Moved SocketStream::handshake() {
  if (!in_handshake()) return {};
  ERR_clear_error();
  errno = 0;
  return {0, SSL_do_handshake(session_.get()) == 1 ? Obstacle::none : tls_obstacle()};
}

SocketStream::Moved SocketStream::read(std::span<char> room) {
  if (!session_) {
    return moved_by(::recv(socket_, room.data(), room.size(), 0), Obstacle::until_readable,
                    received_bytes_);
  }
  if (!tls_failure_.empty()) return {0, Obstacle::failed};
  // The kernel reports a reset once, and then an orderly end.
  const int earlier_error = system_error_;
  ERR_clear_error();
  errno = 0;
  size_t filled = 0;
  for (size_t got = 0; filled < room.size(); filled += got) {
    if (SSL_read_ex(session_.get(), &room[filled], room.size() - filled, &got) == 1) continue;
    const Obstacle obstacle = tls_obstacle();
    if (earlier_error != 0) system_error_ = earlier_error;
    // The next read meets it again.
    if (filled > 0) break;
    return {0, system_error_ != 0 ? Obstacle::failed : obstacle};
  }
  return {filled};
}

void SocketStream::cork(int on) const {
  ::setsockopt(socket_, IPPROTO_TCP, TCP_CORK, &on, sizeof on);
}

SocketStream::Moved SocketStream::write(std::string_view bytes, bool more) {
  if (!session_) {
    const int flags = MSG_NOSIGNAL | (more ? MSG_MORE : 0);
    return moved_by(::send(socket_, bytes.data(), bytes.size(), flags), Obstacle::until_writable,
                    sent_bytes_);
  }
  if (!tls_failure_.empty()) return {0, Obstacle::failed};
  // Each record is a system call, and would be a packet too.
  const bool several_records = bytes.size() > SSL3_RT_MAX_PLAIN_LENGTH;
  if (several_records) cork(1);
  ERR_clear_error();
  errno = 0;
  Moved moved;
  for (size_t put = 0; moved.bytes < bytes.size(); moved.bytes += put) {
    if (SSL_write_ex(session_.get(), &bytes[moved.bytes], bytes.size() - moved.bytes, &put) == 1)
      continue;
    moved.obstacle = tls_obstacle();
    break;
  }
  if (several_records) cork(0);
  if (moved.is_over()) return {0, moved.obstacle};
  return moved.bytes > 0 ? Moved{moved.bytes} : moved;
}

void SocketStream::await(Reactor& reactor, Obstacle obstacle, Task task) const {
  if (obstacle == Obstacle::none) return reactor.post(std::move(task));
  reactor.when(
      obstacle == Obstacle::until_readable ? Reactor::Event::readable : Reactor::Event::writable,
      socket_, std::move(task));
}

uint64_t SocketStream::sent_bytes() const {
  return session_ ? BIO_number_written(SSL_get_wbio(session_.get())) : sent_bytes_;
}

uint64_t SocketStream::received_bytes() const {
  return session_ ? BIO_number_read(SSL_get_rbio(session_.get())) : received_bytes_;
}

size_t SocketStream::unread_bytes() const {
  int bytes = 0;
  return ::ioctl(socket_, FIONREAD, &bytes) == 0 ? static_cast<size_t>(bytes) : SIZE_MAX / 2;
}

bool SocketStream::in_handshake() const {
  return session_ && SSL_is_init_finished(session_.get()) == 0;
}

size_t SocketStream::held_bytes() const {
  if (!session_ || SSL_in_before(session_.get()) != 0) return 0;
  if (in_handshake()) return 48 * kib;
  const bool in_record = std::string_view(SSL_rstate_string(session_.get())) == "RB";
  return in_record || SSL_has_pending(session_.get()) != 0 ? 17 * kib : 0;
}

std::string SocketStream::certificate_fault() const {
  const long verdict = session_ ? SSL_get_verify_result(session_.get()) : X509_V_OK;
  return verdict == X509_V_OK ? "" : X509_verify_cert_error_string(verdict);
}

std::string SocketStream::describe_tls_failure() const {
  const std::string fault = certificate_fault();
  return fault.empty() ? "TLS failed: " + tls_failure_ : "its certificate is not trusted: " + fault;
}

Result<TlsContext> client_tls_context(const TlsFiles& files) {
  WEIR_LET(context, TlsContext::for_client(files.ca));
  if (files.cert.empty() != files.key.empty())
    return fail(Code::invalid, "'tls.cert' and 'tls.key' go together");
  if (!files.cert.empty() &&
      (SSL_CTX_use_certificate_chain_file(context.get(), files.cert.c_str()) != 1 ||
       SSL_CTX_use_PrivateKey_file(context.get(), files.key.c_str(), SSL_FILETYPE_PEM) != 1))
    return fail(Code::invalid, "cannot use the certificate {} with the key {}: {}", files.cert,
                files.key, take_tls_error());
  return context;
}

std::span<char> read_buffer() {
  thread_local std::string buffer(256 * kib, '\0');
  return buffer;
}

}  // namespace weir
