#pragma once

#include "actors/control/controller.hpp"
#include "actors/control/rollout.hpp"
#include "messages/base/backoff.hpp"

namespace weir {

namespace protocol {

class Manager {
 public:
  virtual ~Manager() = default;
  virtual void order(Order order, Reply<std::vector<Report>> done) = 0;
};

}  // namespace protocol

/// Carries out operators' orders. It alone publishes tenants, topics, artifacts and cleanups.
class Manager final : public Actor, public protocol::Manager {
 public:
  Manager(Context& context, MeshPtr mesh, Ref<protocol::Bus> bus,
          Ref<protocol::Controller> controller)
      : Actor(context),
        mesh_(std::move(mesh)),
        bus_(std::move(bus)),
        controller_(std::move(controller)) {}

  void boot(Reply<> done) override;
  void order(Order order, Reply<std::vector<Report>> done) override;

 private:
  void review();
  /// What the manager publishes unasked. It is sent again until it is stored.
  void keep_house();
  void remove_topic(const Order& order, Reply<> done);

  MeshPtr mesh_;
  Ref<protocol::Bus> bus_;
  Ref<protocol::Controller> controller_;
  std::unique_ptr<Rollout> rollout_;
  bool stale_trials_withdrawn_ = false;
  Alarm alarm_{*this, [this] { keep_house(); }};
  Backoff backoff_ = Backoff::between_actors();
};

}  // namespace weir
