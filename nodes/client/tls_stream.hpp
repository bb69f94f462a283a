#pragma once

#include <kj/async-io.h>

#include <string>

#include "messages/base/tls.hpp"

/// TLS over a KJ stream. KJ 0.9 has its own, which cannot check a certificate against an IP
/// address.
namespace weir {

/// A failed handshake's description starts with this if the peer's certificate was the cause.
inline constexpr std::string_view untrusted_certificate = "its certificate is not trusted: ";

/// Both resolve once the handshake is done.
kj::Promise<kj::Own<kj::AsyncIoStream>> accept_tls(kj::Own<kj::AsyncIoStream> socket,
                                                   const TlsContext& context);
kj::Promise<kj::Own<kj::AsyncIoStream>> connect_tls(kj::Own<kj::AsyncIoStream> socket,
                                                    const TlsContext& context,
                                                    const std::string& host);

}  // namespace weir
