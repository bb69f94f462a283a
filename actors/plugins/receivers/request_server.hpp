#pragma once

#include "actors/plugins/common/network_options.hpp"
#include "actors/plugins/receivers/pipe_binding.hpp"

namespace weir {

/// The actor of a server that is sent requests, and says whether their events were stored. Those
/// answers do not pass through it, so a crash here makes no client repeat what is stored.
class RequestServer : public Actor {
 public:
  /// A listening socket and its connections, which outlive the actor's crashes and reloads.
  struct RetainedPort {
    Watched<PortSettings> settings;
    std::optional<ListeningPort> port;
  };

  struct Settings {
    /// Without `takes_tokens`, anyone is let in. With `sessions`, it listens for TCP connections.
    static Result<Settings> of(const ServerPlan& plan, Wiring& wiring, bool takes_tokens,
                               const ListeningPort::SessionMaker& sessions);

    std::shared_ptr<const Ingest> node;
    PipeBindings bindings;
    Ingress::Rules rules;
    PortSettings port;
    std::shared_ptr<RetainedPort> retained;
    std::string fingerprint;
  };

  RequestServer(Context& context, Settings settings);
  RequestServer(const RequestServer&) = delete;
  RequestServer& operator=(const RequestServer&) = delete;
  /// Requests that wait for a worker must not be let in by a config that has been replaced.
  ~RequestServer() override { ingress_->stop(); }

  void drain(Instant deadline, Reply<> done) override;
  [[nodiscard]] Details inspect() const override;

 protected:
  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] const IngressPtr& ingress() const { return ingress_; }
  [[nodiscard]] const WorkerPool& workers() const { return *settings_.node->workers; }

 private:
  Settings settings_;
  IngressPtr ingress_;
};

Targets targets_of(const PipeBindings& bindings);

/// The actor that will serve the plan, which its port's threads send to.
template <class Server>
Ref<Server> server_of(const ServerPlan& plan, Wiring& wiring) {
  return wiring.services().runtime.directory().ref<Server>("/servers/" + plan.name);
}

}  // namespace weir
