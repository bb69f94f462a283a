#include "nodes/cli/flags.hpp"

#include "messages/base/text.hpp"

namespace weir::cli {

Result<Address> parse_advertised(const std::string& text) {
  if (auto address = Address::parse(text)) return address;
  const bool bare_ipv6 = !text.starts_with('[') && std::count(text.begin(), text.end(), ':') > 1;
  if (text.empty() || (text.find(':') != std::string::npos && !text.ends_with(']') && !bare_ipv6))
    return Address::parse(text);
  WEIR_LET(address, Address::parse((bare_ipv6 ? '[' + text + ']' : text) + ":1"));
  return Address{address.host, 0};
}

Result<Port> parse_port(const std::string& text) {
  const size_t equals = text.find('=');
  const std::string name = equals == std::string::npos ? "main" : text.substr(0, equals);
  WEIR_TRY(check_name("port", name));
  const auto number = parse_count(text.substr(equals + 1));
  if (number && *number > 0 && *number <= UINT16_MAX)
    return Port{name, static_cast<uint16_t>(*number)};
  return fail(Code::invalid, quote(text) + " is not a port; write it like http=8080");
}

}  // namespace weir::cli
