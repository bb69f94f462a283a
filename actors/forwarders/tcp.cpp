#include "actors/forwarders/tcp.hpp"

#include "actors/forwarders/lines.hpp"
#include "actors/forwarders/tcp_client.hpp"

namespace weir {
namespace {

Result<ForwarderFactory> make_tcp(const Setting& options, Wiring& wiring) {
  const Address address = options["address"].address();
  return line_forwarder(
      options, wiring.client<protocol::LineClient>(
                   {.name = "tcp:" + address.text(),
                    .plugin = "tcp",
                    .fingerprint = options["timeout"].fingerprint(),
                    .factory = factory_of<TcpClient>(address, options["timeout"].duration(),
                                                     wiring.services().reactor)}));
}

}  // namespace

Plugin tcp_forwarder() {
  return {
      {.role = PluginRole::forwarder,
       .name = "tcp",
       .summary =
           "Sends lines over a TCP connection, and reconnects. Plain TCP has no acknowledgement, "
           "so a peer that dies can lose what it had taken and not yet stored.",
       .options = {{.name = "address",
                    .type = Option::Type::address,
                    .summary = "Where to connect.",
                    .required = true},
                   {.name = "timeout",
                    .type = Option::Type::duration,
                    .summary =
                        "A peer that takes no data for this long has failed, and is dialled again.",
                    .fallback = "60s",
                    .least = one_second / 10},
                   line_format_option()}},
      ForwarderMaker(make_tcp)};
}

}  // namespace weir
