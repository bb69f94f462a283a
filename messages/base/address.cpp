#include "messages/base/address.hpp"

#include <fmt/core.h>

#include "messages/base/text.hpp"
#include "messages/base/units.hpp"

namespace weir {

Result<Address> Address::parse(std::string_view text) {
  const auto refuse = [&](std::string_view why) {
    return fail(Code::invalid, "{} is not an address: {}", quote(text), why);
  };
  const std::string_view whole = trim(text);
  const size_t colon = whole.rfind(':');
  if (colon == std::string_view::npos || colon == 0) {
    return refuse("write HOST:PORT, like 127.0.0.1:7400");
  }
  std::string_view host = whole.substr(0, colon);
  if (host.size() > 2 && host.front() == '[' && host.back() == ']') {
    host = host.substr(1, host.size() - 2);
  } else if (host.find_first_of(":/[] ") != std::string_view::npos) {
    return refuse("write HOST:PORT, with no scheme, and an IPv6 host in brackets");
  }
  const auto port = parse_count(whole.substr(colon + 1));
  if (!port || *port == 0 || *port > UINT16_MAX) return refuse("the port must be from 1 to 65535");
  return Address{std::string(host), static_cast<uint16_t>(*port)};
}

std::string Address::text() const {
  if (host.find(':') != std::string::npos) return fmt::format("[{}]:{}", host, port);
  return fmt::format("{}:{}", host, port);
}

}  // namespace weir
