#include "config/client_options.hpp"

#include "messages/base/text.hpp"

namespace weir {

Option timeout_option(std::string fallback) {
  return duration_option("timeout", "A request that takes longer has failed.", std::move(fallback),
                         {100ms, 1h});
}

Result<> check_header_value(std::string_view value) {
  if (std::ranges::all_of(value, [](char c) { return c >= ' ' && c <= '~'; })) return {};
  return fail(Code::invalid, "it must be ASCII, on one line, since it goes in a header");
}

Option headers_option() {
  return text_option("headers", "Sent with each request, and never shown.", {}, check_header_value)
      .map()
      .as_secret();
}

Result<> check_client(const Setting& options) {
  for (const Setting& header : options["headers"].items) {
    if (!is_plain_name(header.key))
      return fail(Code::invalid, quote(header.key) + " cannot be a header's name");
  }
  if (options["tls"] && options["url"].text.starts_with("http://"))
    return fail(Code::invalid, "'tls' needs a URL that starts with https://");
  if (static_cast<bool>(options["tls"]["cert"]) == static_cast<bool>(options["tls"]["key"]))
    return {};
  return fail(Code::invalid, "'tls.cert' and 'tls.key' go together");
}

Result<> check_http_url(std::string_view url) {
  if (url.starts_with("http://") || url.starts_with("https://")) return {};
  return fail(Code::invalid, "expected a URL that starts with http:// or https://");
}

}  // namespace weir
