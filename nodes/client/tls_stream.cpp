#include "nodes/client/tls_stream.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "messages/base/units.hpp"

namespace weir {
namespace {

kj::Exception broken(const std::string& cause) {
  return {kj::Exception::Type::DISCONNECTED, "", 0, kj::str(cause)};
}

/// OpenSSL works on two buffers in memory, and this moves their bytes to and from the socket.
class TlsStream final : public kj::AsyncIoStream {
 public:
  TlsStream(kj::Own<kj::AsyncIoStream> socket, const TlsContext& context)
      : socket_(std::move(socket)), session_(SSL_new(context.get()), SSL_free) {
    SSL_set_bio(session(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  }

  [[nodiscard]] SSL* session() const { return session_.get(); }

  kj::Promise<void> shake_hands() {
    ERR_clear_error();
    const int outcome = SSL_do_handshake(session());
    if (outcome == 1) return flush();
    if (SSL_get_error(session(), outcome) == SSL_ERROR_WANT_READ) {
      return flush().then([this] { return fill(); }).then([this](bool open) -> kj::Promise<void> {
        if (open) return shake_hands();
        return broken("the connection was closed during the TLS handshake");
      });
    }
    const long verdict = SSL_get_verify_result(session());
    const std::string cause = verdict == X509_V_OK ? "the TLS handshake failed: " + take_tls_error()
                                                   : std::string(untrusted_certificate) +
                                                         X509_verify_cert_error_string(verdict);
    // Sends the alert, so that the peer learns the cause too.
    return flush().catch_([](kj::Exception&&) {}).then([cause]() -> kj::Promise<void> {
      return broken(cause);
    });
  }

  kj::Promise<size_t> tryRead(void* buffer, size_t least, size_t most) override {
    return read(static_cast<char*>(buffer), least, most, 0);
  }

  kj::Promise<void> write(const void* buffer, size_t size) override {
    const auto piece = kj::arrayPtr(static_cast<const kj::byte*>(buffer), size);
    return write(kj::arrayPtr(&piece, 1));
  }

  kj::Promise<void> write(kj::ArrayPtr<const kj::ArrayPtr<const kj::byte>> pieces) override {
    for (const auto piece : pieces) {
      size_t written = 0;
      if (piece.size() > 0 && SSL_write_ex(session(), piece.begin(), piece.size(), &written) != 1) {
        return broken(take_tls_error());
      }
    }
    return flush();
  }

  kj::Promise<void> whenWriteDisconnected() override { return socket_->whenWriteDisconnected(); }

  /// Without TLS's own farewell: messages state their size, so a cut cannot pass for an end.
  void shutdownWrite() override { socket_->shutdownWrite(); }

 private:
  kj::Promise<size_t> read(char* buffer, size_t least, size_t most, size_t filled) {
    while (filled < least) {
      size_t got = 0;
      ERR_clear_error();
      const int outcome = SSL_read_ex(session(), buffer + filled, most - filled, &got);
      filled += got;
      if (outcome == 1) continue;
      const int why = SSL_get_error(session(), outcome);
      if (why == SSL_ERROR_ZERO_RETURN) break;
      if (why != SSL_ERROR_WANT_READ) return broken(take_tls_error());
      return fill().then(
          [=, this](bool open) { return open ? read(buffer, least, most, filled) : filled; });
    }
    return filled;
  }

  /// Resolves to false at the end of the socket's input.
  kj::Promise<bool> fill() {
    return socket_->tryRead(incoming_.begin(), 1, incoming_.size()).then([this](size_t got) {
      return got > 0 &&
             BIO_write(SSL_get_rbio(session()), incoming_.begin(), static_cast<int>(got)) > 0;
    });
  }

  /// Only the handshake and `write` call it, and neither overlaps itself or the other.
  kj::Promise<void> flush() {
    BIO* outgoing = SSL_get_wbio(session());
    auto bytes = kj::heapArray<char>(BIO_ctrl_pending(outgoing));
    if (bytes.size() == 0) return kj::READY_NOW;
    BIO_read(outgoing, bytes.begin(), static_cast<int>(bytes.size()));
    // A buffer keeps the room of its largest content, so a large one is replaced.
    if (bytes.size() > incoming_.size()) SSL_set0_wbio(session(), BIO_new(BIO_s_mem()));
    auto written = socket_->write(bytes.begin(), bytes.size());
    return written.attach(std::move(bytes));
  }

  kj::Own<kj::AsyncIoStream> socket_;
  std::unique_ptr<SSL, decltype(&SSL_free)> session_;
  kj::Array<char> incoming_ = kj::heapArray<char>(32 * kib);
};

kj::Promise<kj::Own<kj::AsyncIoStream>> after_handshake(kj::Own<TlsStream> stream) {
  auto done = stream->shake_hands();
  return done.then([stream = std::move(stream)]() mutable -> kj::Own<kj::AsyncIoStream> {
    return std::move(stream);
  });
}

}  // namespace

kj::Promise<kj::Own<kj::AsyncIoStream>> accept_tls(kj::Own<kj::AsyncIoStream> socket,
                                                   const TlsContext& context) {
  auto stream = kj::heap<TlsStream>(std::move(socket), context);
  SSL_set_accept_state(stream->session());
  return after_handshake(std::move(stream));
}

kj::Promise<kj::Own<kj::AsyncIoStream>> connect_tls(kj::Own<kj::AsyncIoStream> socket,
                                                    const TlsContext& context,
                                                    const std::string& host) {
  auto stream = kj::heap<TlsStream>(std::move(socket), context);
  SSL* session = stream->session();
  SSL_set_connect_state(session);
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host.c_str()) != 1) {
    if (SSL_set1_host(session, host.c_str()) != 1) return broken(take_tls_error());
    SSL_set_tlsext_host_name(session, host.c_str());
  }
  return after_handshake(std::move(stream));
}

}  // namespace weir
