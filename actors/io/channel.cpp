#include "actors/io/channel.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <array>

#include "messages/base/bytes.hpp"
#include "messages/base/units.hpp"

namespace weir {
namespace {

/// Until a peer has said who it is, it gets no more memory than that takes.
constexpr uint64_t largest_hello_bytes = 16 * kib;
constexpr uint64_t largest_message_bytes = 256 * mib;
constexpr std::string_view tls_handshake_start = "\x16\x03";
constexpr std::string_view tls_alert_start = "\x15\x03";

}  // namespace

Channel::Channel(const std::optional<TlsContext>& tls, bool dialled) {
  if (!tls) return;
  session_ = std::shared_ptr<SSL>(SSL_new(tls->get()), SSL_free);
  SSL_set_bio(session_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  if (dialled) {
    SSL_set_connect_state(session_.get());
    SSL_do_handshake(session_.get());
  } else {
    SSL_set_accept_state(session_.get());
  }
}

void Channel::send(std::string_view message) {
  put_fixed(outbound_, static_cast<uint32_t>(message.size()));
  outbound_.append(message);
}

Error Channel::tls_failure() const {
  const long verdict = SSL_get_verify_result(session_.get());
  const std::string cause = take_tls_error();
  if (verdict != X509_V_OK) {
    return {Code::denied,
            std::string("its certificate is not trusted by this node's authority (ca): ") +
                X509_verify_cert_error_string(verdict)};
  }
  if (cause.find("alert") != std::string::npos) {
    return {Code::denied, "it refused this node's certificate: " + cause};
  }
  if (cause == "wrong version number") {
    return {Code::denied, "it does not use TLS, and this node does"};
  }
  return {Code::denied, "TLS failed: " + cause};
}

Result<> Channel::decrypt(std::string_view bytes) {
  BIO_write(SSL_get_rbio(session_.get()), bytes.data(), static_cast<int>(bytes.size()));
  std::array<char, 16 * kib> block;  // NOLINT(*-member-init): written before it is read.
  for (size_t got = 0;; inbound_.append(block.data(), got)) {
    ERR_clear_error();
    const int outcome = SSL_read_ex(session_.get(), block.data(), block.size(), &got);
    if (outcome == 1) continue;
    if (SSL_get_error(session_.get(), outcome) == SSL_ERROR_WANT_READ) return {};
    return fail(tls_failure());
  }
}

Result<std::vector<std::string>> Channel::receive(std::string_view bytes) {
  if (session_) {
    WEIR_TRY(decrypt(bytes));
  } else {
    inbound_.append(bytes);
  }
  std::vector<std::string> messages;
  std::string_view rest = inbound_;
  while (rest.size() >= sizeof(uint32_t)) {
    ByteReader reader(rest);
    const auto size = reader.fixed<uint32_t>();
    if (size > (greeted_ ? largest_message_bytes : largest_hello_bytes)) {
      const bool tls = rest.starts_with(tls_handshake_start) || rest.starts_with(tls_alert_start);
      return fail(Code::denied, tls && !greeted_
                                    ? "it uses TLS, and this node has no certificate"
                                    : "it does not speak as a Weir node's cluster port");
    }
    if (size > reader.rest().size()) break;
    messages.emplace_back(reader.take(size));
    greeted_ = true;
    rest = reader.rest();
  }
  if (!messages.empty()) inbound_ = std::string(rest);
  return messages;
}

void Channel::encrypt() {
  if (outbound_.empty() || SSL_is_init_finished(session_.get()) == 0) return;
  size_t written = 0;
  // It fails only once the session has, which `receive` reports.
  SSL_write_ex(session_.get(), outbound_.data(), outbound_.size(), &written);
  std::string().swap(outbound_);
}

void Channel::take_output(std::vector<char>& out) {
  if (!session_) {
    out.insert(out.end(), outbound_.begin(), outbound_.end());
    return std::string().swap(outbound_);
  }
  encrypt();
  BIO* encrypted = SSL_get_wbio(session_.get());
  const size_t size = BIO_ctrl_pending(encrypted);
  if (size == 0) return;
  out.resize(out.size() + size);
  BIO_read(encrypted, &out[out.size() - size], static_cast<int>(size));
  // A buffer keeps the room of its largest content.
  if (size > 1 * mib) SSL_set0_wbio(session_.get(), BIO_new(BIO_s_mem()));
}

}  // namespace weir
