#include "actors/plugins/common/network_options.hpp"
#include "actors/plugins/receivers/pipe_binding.hpp"

namespace weir {
namespace {

Result<> check_tcp_gatherer(const Setting& gatherer) {
  if (gatherer["tls"] && gatherer["server"])
    return fail(Code::invalid, "'tls' goes with 'listen'; give it to the server instead");
  return check_listen_or_server(gatherer);
}

}  // namespace

Plugin tcp_gatherer() {
  return {
      {.role = PluginRole::gatherer,
       .name = "tcp",
       .summary = "Takes a line as an event, with the attribute `peer`. A line over the size limit "
                  "is refused and counted.",
       .options = {address_option("listen", "Where to listen."),
                   name_option("server", "A `tcp` server to use in place of `listen`."),
                   server_tls_option()},
       .check = check_tcp_gatherer,
       .servers = {"tcp"}},
      GathererMaker([](const GathererPlan& plan, Wiring& wiring) {
        return receive_from("tcp", plan, wiring);
      })};
}

}  // namespace weir
