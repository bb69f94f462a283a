#pragma once

#include "actors/io/http/http_client.hpp"

namespace weir {

struct S3Credentials {
  std::string region;
  std::string access_key;
  std::string secret_key;
  std::string session_token;
};

/// Adds the headers of AWS's signature version 4. The URL must be percent-encoded, and its
/// parameters sorted. Debian 12's libcurl can sign too, but not in a way that S3 servers accept.
void sign(HttpClient::Request& request, const S3Credentials& credentials, Timestamp now);

}  // namespace weir
