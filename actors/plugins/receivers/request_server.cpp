#include "actors/plugins/receivers/request_server.hpp"

#include <fmt/core.h>

#include "actors/io/socket.hpp"
#include "messages/base/text.hpp"

namespace weir {

Result<RequestServer::Settings> RequestServer::Settings::of(
    const ServerPlan& plan, Wiring& wiring, bool takes_tokens,
    const ListeningPort::SessionMaker& sessions) {
  WEIR_LET(port, port_settings(plan.options));
  WEIR_LET(tls, read_pem_files(plan.options));
  Settings made{wiring.services().ingest,
                plan.bindings,
                {nullptr, wiring.limits().max_event_bytes, port.max_request_bytes},
                port,
                nullptr,
                fmt::format("{} {} {} {}", port.max_connections, port.idle_timeout.count(),
                            port.max_request_bytes, fingerprint_of(tls))};
  for (const auto& binding : plan.bindings) {
    made.fingerprint += binding->fingerprint;
    made.targets.push_back(binding->target);
  }
  if (takes_tokens) {
    WEIR_LET(policy, AuthPolicy::for_server(wiring.config().effective, plan.options));
    made.fingerprint +=
        fmt::format(" {} {}", policy.open, wiring.config().effective["tokens"].fingerprint());
    const auto authorizer = std::make_shared<Authorizer>();
    authorizer->set(std::move(policy));
    authorizer->attach(made.node->identity);
    made.rules.authorizer = authorizer;
  }
  if (!sessions) return made;
  const auto listen = [&]() -> Result<std::shared_ptr<RetainedPort>> {
    WEIR_LET(listener, listen_on(plan.options["listen"].address()));
    const auto fresh = std::make_shared<RetainedPort>();
    fresh->settings.set(port);
    fresh->port.emplace(
        *wiring.services().reactor, std::move(listener),
        [&settings = fresh->settings] { return *settings.get(); }, sessions,
        wiring.services().runtime.memory());
    return fresh;
  };
  WEIR_LET(retained, wiring.retain<RetainedPort>(plan.name, listen));
  made.retained = retained;
  return made;
}

RequestServer::RequestServer(Context& context, Settings settings)
    : Actor(context),
      settings_(std::move(settings)),
      ingress_(std::make_shared<Ingress>(*settings_.node, runtime(), context.cell().path(),
                                         settings_.rules)) {
  if (settings_.retained) settings_.retained->settings.set(settings_.port);
}

void RequestServer::drain(Instant deadline, Reply<> done) {
  context().cell().set_paused(false);
  ingress_->stop();
  finish_while([this] { return ingress_->is_busy(); }, 1s, deadline, std::move(done));
}

Details RequestServer::inspect() const {
  std::vector<std::string> pipes;
  for (const auto& binding : settings_.bindings) pipes.push_back(binding->pipe.name);
  return {{"pipes", join(pipes, ", ")}, {"tls", settings_.port.tls ? "yes" : "no"}};
}

}  // namespace weir
