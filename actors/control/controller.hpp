#pragma once

#include "actors/control/lifecycle.hpp"
#include "actors/control/subscriber.hpp"
#include "messages/base/backoff.hpp"

namespace weir {

namespace protocol {

class Controller {
 public:
  using Change = UniqueFunction<Result<>(Lifecycle&)>;

  virtual ~Controller() = default;
  virtual void join(Application application, Reply<MeshIdentity> done) = 0;
  virtual void change(Change change, Reply<> done) = 0;
};

}  // namespace protocol

/// The only publisher of the topology. It admits nodes, and follows instance-status and the faults
/// on health-stats.
class Controller final : public Actor, public protocol::Controller {
 public:
  Controller(Context& context, MeshPtr mesh, Ref<protocol::Bus> bus)
      : Actor(context), mesh_(std::move(mesh)), bus_(std::move(bus)) {}

  void boot(Reply<> done) override;
  void join(Application application, Reply<MeshIdentity> done) override;
  void change(Change change, Reply<> done) override;

 private:
  /// The latest copy of an earlier broker's topology that an admitted member has brought. Only
  /// changes touch it, which the bus runs one at a time.
  struct Heritage {
    Timestamp time;
    Topology topology;

    void take(const BusState& copy, const std::string& own_name, Lifecycle& lifecycle);
  };

  void on_event(const BusEvent& event);
  /// Whether the applicant's state is that of this broker's mesh, which it may thereby become.
  bool shares_mesh(const Application& application);
  void expire_instances();
  void assign_homes();
  /// Admits a node, and takes in its topology if that is of an earlier broker.
  void admit(const Application& application, bool predates, Reply<> done);
  void inherit_topics(std::map<std::string, BusEvents> copies, Reply<> done);

  MeshPtr mesh_;
  Ref<protocol::Bus> bus_;
  std::shared_ptr<Heritage> heritage_ = std::make_shared<Heritage>();
  Alarm reassign_{*this, [this] { assign_homes(); }};
  Subscriber subscriber_{*this,
                         bus_,
                         {topics::status, std::string(topics::health) + "/memberFault"},
                         std::bind_front(&Controller::on_event, this)};
  Backoff backoff_ = Backoff::between_actors();
};

}  // namespace weir
