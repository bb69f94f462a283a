#pragma once

#include "actors/ingest/admission.hpp"
#include "actors/ingest/gate.hpp"
#include "actors/plugins/common/network_options.hpp"
#include "actors/runtime/watched.hpp"

namespace weir {

/// A listening socket and its connections, which outlive its actor's crashes and reloads.
struct RetainedPort {
  /// The one for the plan's address from before a reload, or else a new one.
  static Result<std::shared_ptr<RetainedPort>> of(const ServerPlan& plan, Wiring& wiring,
                                                  const PortSettings& first,
                                                  const ListeningPort::SessionMaker& sessions);

  Watched<PortSettings> settings;
  std::optional<ListeningPort> port;
};

/// The actor of a server that is sent requests, and says whether their events were stored.
class RequestServer : public Actor {
 public:
  struct Settings {
    /// Without `takes_tokens`, anyone is let in.
    static Result<Settings> of(const ServerPlan& plan, Wiring& wiring, bool takes_tokens);

    MeshPtr mesh;
    PipeBindings bindings;
    std::shared_ptr<Gate> gate;
    PortSettings port;
    uint64_t max_event_bytes = 0;
    std::string fingerprint;
  };

  struct Caller {
    Credential credential;
    std::string host;
    std::string peer;
  };

  RequestServer(Context& context, Settings settings)
      : Actor(context),
        settings_(std::move(settings)),
        admission_(*this, settings_.mesh, settings_.bindings) {}

  void drain(Instant deadline, Reply<> done) override;
  [[nodiscard]] Details inspect() const override;

  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] RequestEvents new_incoming() const;

  /// Where the caller's events go: a tenant's to its own streams of the queues' names.
  [[nodiscard]] Result<std::vector<Admission::Load>> route(
      const Caller& caller, const std::vector<const PipeBinding*>& bindings) const;
  /// Whether it takes another request for these pipes now, or for all.
  [[nodiscard]] Result<> check_room(const std::vector<const PipeBinding*>& bindings) const;
  [[nodiscard]] Result<> check_room() const;
  /// Memory for what a call keeps between its messages.
  [[nodiscard]] Result<Credit::Grant> hold(uint64_t bytes) const;
  void store(const Caller& caller, const std::vector<const PipeBinding*>& bindings,
             RequestEvents& incoming, Reply<> done);
  void store(std::vector<Admission::Load> loads, const std::string& peer, Reply<> done);

  void note_refusal(const std::string& peer, const Error& cause) const;

 private:
  Settings settings_;
  Admission admission_;
  Credit held_ = runtime().memory().intake.window(runtime().memory().intake.limit() / 2);
  bool draining_ = false;
};

/// The actor that will serve the plan, which its port's thread sends to.
template <class Server>
Ref<Server> server_of(const ServerPlan& plan, Wiring& wiring) {
  return wiring.services().runtime.directory().ref<Server>("/servers/" + plan.type + ':' +
                                                           plan.options["listen"].address().text());
}

}  // namespace weir
