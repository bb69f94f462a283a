#include "messages/base/tls.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <system_error>

namespace weir {
namespace {

Failure unusable(std::string_view what, const std::string& path) {
  return fail(Code::invalid, "cannot use {} as the {}: {}", path, what, take_tls_error());
}

Timestamp expiry_of(const X509* certificate) {
  tm time{};
  ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &time);
  // Certificates that never expire say so with a year that nanoseconds cannot reach.
  return Timestamp(
      std::min<std::chrono::seconds>(std::chrono::seconds(::timegm(&time)), 250 * 365 * 24h));
}

}  // namespace

std::string take_tls_error() {
  const unsigned long code = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) return std::generic_category().message(ERR_GET_REASON(code));
  const char* reason = ERR_reason_error_string(code);
  return reason == nullptr ? "unknown error" : reason;
}

TlsContext::TlsContext() : context_(SSL_CTX_new(TLS_method()), SSL_CTX_free) {
  require(context_ != nullptr, "OpenSSL makes a context");
  SSL_CTX_set_min_proto_version(get(), TLS1_2_VERSION);
  SSL_CTX_set_options(get(), SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(get(), SSL_MODE_RELEASE_BUFFERS);
  // An encrypted key fails, where OpenSSL would ask for its password on the terminal.
  SSL_CTX_set_default_passwd_cb(get(), [](char*, int, int, void*) { return 0; });
}

Result<> TlsContext::trust(const std::string& ca) const {
  if (SSL_CTX_load_verify_file(get(), ca.c_str()) == 1) return {};
  return unusable("certificate authority", ca);
}

Result<TlsContext> TlsContext::for_client(const std::string& ca) {
  TlsContext made;
  if (ca.empty()) {
    SSL_CTX_set_default_verify_paths(made.get());
  } else {
    WEIR_TRY(made.trust(ca));
  }
  SSL_CTX_set_verify(made.get(), SSL_VERIFY_PEER, nullptr);
  return made;
}

Result<TlsContext> TlsContext::for_server(const TlsFiles& files) {
  TlsContext made;
  if (SSL_CTX_use_certificate_chain_file(made.get(), files.cert.c_str()) != 1) {
    return unusable("certificate", files.cert);
  }
  if (SSL_CTX_use_PrivateKey_file(made.get(), files.key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(made.get()) != 1) {
    return unusable("key of " + files.cert, files.key);
  }
  WEIR_TRY(made.examine_chain(files));
  return made;
}

Result<TlsContext> TlsContext::for_peer(const TlsFiles& files) {
  if (files.ca.empty()) return fail(Code::invalid, "mutual TLS needs a certificate authority (ca)");
  WEIR_LET(made, for_server(files));
  return made.demanding_clients_of(files.ca);
}

Result<TlsContext> TlsContext::demanding_clients_of(const std::string& ca) const {
  WEIR_TRY(trust(ca));
  SSL_CTX_set_verify(get(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  SSL_CTX_set_num_tickets(get(), 0);
  SSL_CTX_set_options(get(), SSL_OP_NO_TICKET);
  return *this;
}

Result<> TlsContext::examine_chain(const TlsFiles& files) {
  X509* own = SSL_CTX_get0_certificate(get());
  STACK_OF(X509)* chain = nullptr;
  SSL_CTX_get0_chain_certs(get(), &chain);
  const std::unique_ptr<X509_STORE_CTX, decltype(&X509_STORE_CTX_free)> check(X509_STORE_CTX_new(),
                                                                              X509_STORE_CTX_free);
  if (!files.ca.empty()) {
    WEIR_TRY(trust(files.ca));
    X509_STORE_CTX_init(check.get(), SSL_CTX_get_cert_store(get()), own, chain);
    // An expired certificate is reported by `status`; it must not keep the node's pipes from
    // starting.
    X509_STORE_CTX_set_flags(check.get(), X509_V_FLAG_NO_CHECK_TIME);
    if (X509_verify_cert(check.get()) != 1) {
      return fail(Code::invalid, "{} is not vouched for by {}: {}", files.cert, files.ca,
                  X509_verify_cert_error_string(X509_STORE_CTX_get_error(check.get())));
    }
    chain = X509_STORE_CTX_get0_chain(check.get());
  }
  expires_at_ = expiry_of(own);
  for (int i = 0; i < sk_X509_num(chain); ++i) {
    expires_at_ = std::min(expires_at_, expiry_of(sk_X509_value(chain, i)));
  }
  return {};
}

}  // namespace weir
