#include <fmt/core.h>

#include "actors/io/socket.hpp"
#include "actors/plugins/common/network_options.hpp"
#include "actors/plugins/receivers/pipe_binding.hpp"
#include "actors/plugins/receivers/tcp_server.hpp"
#include "messages/base/log.hpp"

namespace weir {
namespace {

constexpr uint64_t window_bytes = 4 * mib;
constexpr uint64_t default_max_connections = 10'000;

/// Lines that nobody is left to store are lost, and that is never silent.
std::shared_ptr<TcpPort::Backlog> make_backlog(const std::string& receiver) {
  return {new TcpPort::Backlog(), [receiver](TcpPort::Backlog* backlog) {
            uint64_t lines = 0;
            backlog->rewind();
            backlog->send_due([&](uint64_t /*ticket*/, const TcpPort::Unstored& item) {
              lines += item.submission.events.front()->count();
            });
            if (lines > 0) {
              log::error("{} is gone, with {} lines that were read for it and not stored", receiver,
                         lines);
            }
            delete backlog;
          }};
}

Result<ActorSpec> make_tcp_server(const ServerPlan& plan, Wiring& wiring) {
  const Address address = plan.options["listen"].address();
  WEIR_LET(tls, server_tls(plan.options));
  WEIR_LET(pem_texts, read_pem_files(plan.options));
  const auto listen = [&]() -> Result<std::shared_ptr<TcpPort>> {
    WEIR_LET(listener, listen_on(address));
    return std::make_shared<TcpPort>(TcpPort{
        std::move(listener), wiring.services().runtime.memory().intake.window(window_bytes)});
  };
  WEIR_LET(port, wiring.retain<TcpPort>("tcp:" + address.text(), listen));
  std::map<std::string, std::shared_ptr<TcpPort::Backlog>> receivers;
  uint32_t partitions = 1;
  std::string paths;
  for (const auto& binding : plan.bindings) {
    const auto make = [&] { return make_backlog(binding->path); };
    receivers[binding->path] =
        wiring.retain<TcpPort::Backlog>("tcp backlog:" + binding->path, make).value();
    partitions = std::max(partitions, binding->pipe.partitions);
    paths += binding->path + ' ';
  }
  const Setting& most = plan.options["max_connections"];
  const TcpServer::Settings settings{
      port,       wiring.services().reactor,       receivers,
      partitions, wiring.limits().max_event_bytes, most ? most.number : default_max_connections,
      tls};
  return ActorSpec{.fingerprint = fmt::format("{} {} {} {}", paths, partitions,
                                              settings.max_connections, fingerprint_of(pem_texts)),
                   .factory = factory_of<TcpServer>(settings),
                   .drains_on_change = false};  // That would close its connections.
}

Result<> check_tcp_gatherer(const Setting& gatherer) {
  if (gatherer["tls"] && gatherer["server"])
    return fail(Code::invalid, "'tls' goes with 'listen'; give it to the server instead");
  return check_listen_or_server(gatherer);
}

}  // namespace

Plugin tcp_server() {
  return {{.role = PluginRole::server,
           .name = "tcp",
           .summary = "A port for lines. Every pipe on it gets every line.",
           .options = {address_option("listen", "Where to listen.", mandatory), server_tls_option(),
                       count_option("max_connections", "Further callers wait to be accepted.",
                                    std::to_string(default_max_connections), {1})}},
          ServerMaker(make_tcp_server)};
}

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
