#include "actors/plugins/receivers/request_server.hpp"

#include <fmt/core.h>

#include "actors/io/arrival_budget.hpp"
#include "actors/io/socket.hpp"
#include "messages/base/text.hpp"

namespace weir {
namespace {

/// How much larger a request's events may be than the largest request.
constexpr uint64_t most_growth = 4;

}  // namespace

Result<std::shared_ptr<RetainedPort>> RetainedPort::of(
    const ServerPlan& plan, Wiring& wiring, const PortSettings& first,
    const ListeningPort::SessionMaker& sessions) {
  const Address address = plan.options["listen"].address();
  return wiring.retain<RetainedPort>(
      plan.type + ':' + address.text(), [&]() -> Result<std::shared_ptr<RetainedPort>> {
        WEIR_LET(listener, listen_on(address));
        const auto made = std::make_shared<RetainedPort>();
        made->settings.set(first);
        made->port.emplace(
            std::move(listener), [&settings = made->settings] { return *settings.get(); }, sessions,
            wiring.services().runtime.memory());
        return made;
      });
}

Result<RequestServer::Settings> RequestServer::Settings::of(const ServerPlan& plan, Wiring& wiring,
                                                            bool takes_tokens) {
  WEIR_LET(port, port_settings(plan.options));
  WEIR_LET(tls, read_pem_files(plan.options));
  Settings made{wiring.services().mesh,
                plan.bindings,
                nullptr,
                port,
                wiring.limits().max_event_bytes,
                fmt::format("{} {} {} {}", port.max_connections, port.idle_timeout.count(),
                            port.max_request_bytes, fingerprint_of(tls))};
  for (const auto& binding : plan.bindings) made.fingerprint += binding->fingerprint;
  if (!takes_tokens) return made;
  WEIR_LET(policy, GatePolicy::for_server(wiring.config().effective, plan.options));
  made.fingerprint +=
      fmt::format(" {} {}", policy.open, wiring.config().effective["tokens"].fingerprint());
  made.gate = std::make_shared<Gate>();
  made.gate->set(std::move(policy));
  made.gate->attach(*made.mesh);
  return made;
}

void RequestServer::drain(Instant deadline, Reply<> done) {
  context().cell().set_paused(false);
  draining_ = true;
  finish_while([this] { return admission_.in_flight().events > 0; }, 1s, deadline, std::move(done));
}

Details RequestServer::inspect() const {
  std::vector<std::string> pipes;
  for (const auto& binding : settings_.bindings) pipes.push_back(binding->pipe.name);
  return {{"pipes", join(pipes, ", ")}, {"tls", settings_.port.tls ? "yes" : "no"}};
}

RequestEvents RequestServer::new_incoming() const {
  return {runtime().wall(), settings_.max_event_bytes,
          most_growth * settings_.port.max_request_bytes + 1 * mib};
}

Result<std::vector<Admission::Load>> RequestServer::route(
    const Caller& caller, const std::vector<const PipeBinding*>& bindings) const {
  WEIR_LET(tenant, settings_.gate->tenant_for(caller.credential, caller.host));
  std::vector<Admission::Load> loads;
  Result<> allowed;
  for (const PipeBinding* binding : bindings) {
    const StreamName stream{binding->pipe.queue.name, tenant};
    allowed = settings_.gate->check(caller.credential, Right::publish, stream);
    if (allowed) loads.push_back({binding, stream});
  }
  if (loads.empty()) WEIR_TRY(allowed);
  return loads;
}

Result<> RequestServer::check_room(const std::vector<const PipeBinding*>& bindings) const {
  if (draining_) return fail(Code::unavailable, "the server is stopping");
  for (const PipeBinding* binding : bindings) WEIR_TRY(admission_.check_room(*binding));
  return {};
}

Result<> RequestServer::check_room() const {
  for (const auto& binding : settings_.bindings) WEIR_TRY(check_room({binding.get()}));
  return {};
}

Result<Credit::Grant> RequestServer::hold(uint64_t bytes) const {
  if (bytes <= ArrivalBudget::own_bytes || held_.available() > 0) return held_.take(bytes);
  return fail(Admission::busy());
}

void RequestServer::store(const Caller& caller, const std::vector<const PipeBinding*>& bindings,
                          RequestEvents& incoming, Reply<> done) {
  auto loads = route(caller, bindings);
  const Result<> allowed = loads.and_then([&](const auto& routed) {
    return settings_.gate->spend(routed.front().stream.tenant, incoming.size(), now());
  });
  if (!allowed) return done(allowed);
  if (incoming.rejected() > 0) {
    probe().discarded(incoming.rejected());
    probe().error({Code::invalid, fmt::format("rejected {} events from {}: {}", incoming.rejected(),
                                              caller.peer, incoming.reason())});
  }
  const std::vector<PayloadPtr> events = incoming.take();
  for (Admission::Load& load : *loads) load.events = events;
  store(std::move(*loads), caller.peer, std::move(done));
}

void RequestServer::store(std::vector<Admission::Load> loads, const std::string& peer,
                          Reply<> done) {
  admission_.admit(std::move(loads), peer, std::move(done));
}

void RequestServer::note_refusal(const std::string& peer, const Error& cause) const {
  if (cause.code != Code::interrupted)
    probe().error(cause.within("refused a request from " + peer));
}

}  // namespace weir
