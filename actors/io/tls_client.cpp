#include "actors/io/tls_client.hpp"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <array>

#include "messages/base/units.hpp"

namespace weir {

Result<TlsContext> TlsClient::context_for(const TlsFiles& files) {
  WEIR_LET(context, TlsContext::for_client(files.ca));
  if (files.cert.empty() != files.key.empty())
    return fail(Code::invalid, "'tls.cert' and 'tls.key' go together");
  if (!files.cert.empty() &&
      (SSL_CTX_use_certificate_chain_file(context.get(), files.cert.c_str()) != 1 ||
       SSL_CTX_use_PrivateKey_file(context.get(), files.key.c_str(), SSL_FILETYPE_PEM) != 1))
    return fail(Code::invalid, fmt::format("cannot use the certificate {} with the key {}: {}",
                                           files.cert, files.key, take_tls_error()));
  return context;
}

TlsClient::TlsClient(const TlsContext& context, const std::string& host)
    : session_(SSL_new(context.get()), SSL_free) {
  SSL* session = session_.get();
  require(session != nullptr, "OpenSSL makes a session");
  SSL_set_bio(session, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host.c_str()) != 1) {
    require(SSL_set1_host(session, host.c_str()) == 1, "OpenSSL checks the server's name");
    SSL_set_tlsext_host_name(session, host.c_str());
  }
  SSL_connect(session);
}

bool TlsClient::established() const { return SSL_is_init_finished(session_.get()) == 1; }

Failure TlsClient::failure() const {
  const long verdict = SSL_get_verify_result(session_.get());
  const std::string cause = take_tls_error();
  if (verdict == X509_V_OK) return fail(Code::unavailable, "TLS failed: " + cause);
  return fail(Code::unavailable, fmt::format("its certificate is not trusted: {}",
                                             X509_verify_cert_error_string(verdict)));
}

Result<> TlsClient::receive(std::string_view bytes, std::string& plain) {
  BIO_write(SSL_get_rbio(session_.get()), bytes.data(), static_cast<int>(bytes.size()));
  std::array<char, 16 * kib> block{};
  ERR_clear_error();
  for (size_t got = 0; SSL_read_ex(session_.get(), block.data(), block.size(), &got) == 1;)
    plain.append(block.data(), got);
  const int cause = SSL_get_error(session_.get(), 0);
  return cause == SSL_ERROR_WANT_READ || cause == SSL_ERROR_ZERO_RETURN ? Result<>() : failure();
}

Result<> TlsClient::send(std::string_view plain) {
  size_t written = 0;
  ERR_clear_error();
  return plain.empty() || SSL_write_ex(session_.get(), plain.data(), plain.size(), &written) == 1
             ? Result<>()
             : failure();
}

void TlsClient::take_output(std::string& out) {
  BIO* encrypted = SSL_get_wbio(session_.get());
  const size_t size = BIO_ctrl_pending(encrypted);
  if (size == 0) return;
  out.resize(out.size() + size);
  BIO_read(encrypted, &out[out.size() - size], static_cast<int>(size));
}

}  // namespace weir
