#include "actors/plugins/receivers/pipe_binding.hpp"

#include <fmt/core.h>

#include "actors/ingest/receiver.hpp"

namespace weir {

ActorSpec receive_from(const std::string& type, const GathererPlan& plan, Wiring& wiring,
                       PipeBinding binding, const ServerMaker& make) {
  const std::string path = plan.pipe_path + "/receiver";
  binding.pipe = plan.pipe;
  binding.receiver = wiring.services().runtime.directory().ref<protocol::Receiver>(path);
  binding.fingerprint +=
      fmt::format(" {} {} {} {} {}", path, plan.pipe.queue.text(), name_of(plan.pipe.queue.tier),
                  plan.pipe.partitions, plan.pipe.senders.empty());
  for (const Setting& option : plan.pipe.gatherer.items) {
    if (option.key != "filters" && option.key != "parser")
      binding.fingerprint += option.fingerprint();
  }
  const auto shared = std::make_shared<const PipeBinding>(std::move(binding));
  for (ServerPlan* server : wiring.join_servers(type, plan.pipe, path)) {
    server->bindings.push_back(shared);
    server->make = make;
  }
  return {.name = "receiver",
          .kind = "receiver",
          .factory = factory_of<Receiver>(plan.filters, plan.queue)};
}

Result<> check_listen_or_server(const Setting& gatherer) {
  if (static_cast<bool>(gatherer["listen"]) != static_cast<bool>(gatherer["server"])) return {};
  return fail(Code::invalid,
              fmt::format("a {} gatherer needs either 'listen' or 'server'", gatherer.type()));
}

Option servers_option() {
  return {.name = "server",
          .type = Option::Type::name,
          .summary = "The `grpc` and `http` servers to receive from.",
          .arity = Option::Arity::list,
          .required = true};
}

}  // namespace weir
