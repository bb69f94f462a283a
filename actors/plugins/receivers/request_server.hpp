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
    Targets targets;  ///< Those of all the bindings.
  };

  RequestServer(Context& context, Settings settings);
  /// Requests that wait for a worker must not be let in by a config that has been replaced.
  ~RequestServer() override { ingress_->stop(); }

  void drain(Instant deadline, Reply<> done) override;
  [[nodiscard]] Details inspect() const override;

 protected:
  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] const IngressPtr& ingress() const { return ingress_; }

  /// Calls `serve` with the ingress and `arguments`, on a worker if `input_bytes` are worth that.
  template <class Serve, class... Arguments>
  void decode(uint64_t input_bytes, Serve serve, Arguments... arguments) const {
    settings_.node->workers->decode(
        input_bytes, [serve, ingress = ingress_, ... held = std::move(arguments)]() mutable {
          serve(ingress, std::move(held)...);
        });
  }

 private:
  Settings settings_;
  IngressPtr ingress_;
};

/// A function with which a port's threads send `message` to the actor that will serve the plan.
template <class Server, class... Parameters>
auto handler_of(const ServerPlan& plan, Wiring& wiring, void (Server::*message)(Parameters...)) {
  const auto server = wiring.services().runtime.directory().ref<Server>("/servers/" + plan.name);
  return [=](std::decay_t<Parameters>... each) { server.tell(message, std::move(each)...); };
}

}  // namespace weir
