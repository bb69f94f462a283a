#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "messages/base/tls.hpp"

struct ssl_st;

namespace weir {

/// The dialling end of a TLS connection. It touches no socket. After an error it is of no more use.
class TlsClient {
 public:
  /// Without `files.ca` it trusts the system's authorities, and without `files.cert` it shows none.
  static Result<TlsContext> context_for(const TlsFiles& files);

  /// `host` is the name or address that the server's certificate must be for.
  TlsClient(const TlsContext& context, const std::string& host);

  [[nodiscard]] bool established() const;
  /// Takes bytes from the server, and adds their plain text to `plain`.
  Result<> receive(std::string_view bytes, std::string& plain);
  /// Once it is established.
  Result<> send(std::string_view plain);
  /// Moves what is to be written to the end of `out`.
  void take_output(std::string& out);

 private:
  [[nodiscard]] Failure failure() const;

  std::shared_ptr<ssl_st> session_;
};

}  // namespace weir
