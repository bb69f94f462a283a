#pragma once

#include "config/option.hpp"

/// The options that all HTTP and gRPC clients have.
namespace weir {

Option timeout_option(std::string fallback);

Option headers_option();
/// For any option whose text is sent in a header.
Result<> check_header_value(std::string_view value);
Result<> check_http_url(std::string_view url);
/// Checks what the options' types cannot: headers' names, and that a certificate has its key.
Result<> check_client(const Setting& options);

}  // namespace weir
