#pragma once

#include <memory>
#include <string>

#include "messages/base/result.hpp"
#include "messages/base/time.hpp"

struct ssl_ctx_st;

namespace weir {

/// Paths of PEM files.
struct TlsFiles {
  std::string cert;  ///< With any intermediate certificates after it.
  std::string key;
  std::string ca;  ///< One authority or a bundle.
};

/// Certificates as they were when read, for TLS 1.2 and later. Copies share them; thread-safe.
class TlsContext {
 public:
  /// With `files.ca`, a certificate that it does not vouch for is an error here and now, rather
  /// than at every client.
  static Result<TlsContext> for_server(const TlsFiles& files);
  /// With an empty `ca`, it trusts the system's authorities.
  static Result<TlsContext> for_client(const std::string& ca);
  /// A client that checks nothing, for questions whose answer need not be trusted.
  static TlsContext trusting_anyone() { return {}; }
  /// For both ends of a link: each shows its certificate, and demands one that `files.ca` vouches
  /// for.
  static Result<TlsContext> for_peer(const TlsFiles& files);

  /// Makes a server demand a certificate that `ca` vouches for, whoever vouches for its own.
  [[nodiscard]] Result<TlsContext> demanding_clients_of(const std::string& ca) const;

  [[nodiscard]] ssl_ctx_st* get() const { return context_.get(); }

  /// When a server's certificate, or the first of those above it, expires.
  [[nodiscard]] Timestamp expires_at() const { return expires_at_; }

 private:
  TlsContext();
  Result<> trust(const std::string& ca) const;
  Result<> examine_chain(const TlsFiles& files);

  std::shared_ptr<ssl_ctx_st> context_;
  Timestamp expires_at_ = Timestamp::max();
};

/// The first cause in this thread's OpenSSL errors, which are then cleared.
std::string take_tls_error();

}  // namespace weir
