#pragma once

#include "actors/control/lifecycle.hpp"
#include "actors/control/subscriber.hpp"
#include "actors/runtime/cluster_view.hpp"
#include "messages/base/backoff.hpp"

namespace weir {

/// The only publisher of the topology. It admits nodes, and follows instance-status and the faults
/// on health-stats.
class Controller final : public Actor, public protocol::Controller {
 public:
  struct Settings {
    ClusterView cluster;
    Ref<protocol::Bus> bus;
    Watched<Homes> homes;
    Watched<BrokerContact> broker;
    Watched<MeshIdentity> mesh_identity;
  };

  Controller(Context& context, Settings settings)
      : Actor(context), settings_(std::move(settings)) {}

  void boot(Reply<> done) override;
  void join(JoinRequest request, Reply<MeshIdentity> done) override;
  void expect(Member member, Reply<> done) override;
  void set_maintenance(std::string member, bool on, Reply<> done) override;
  void forget(std::string member, Reply<> done) override;

 private:
  /// The latest copy of an earlier broker's topology that an admitted member has brought. Only
  /// changes touch it, which the bus runs one at a time.
  struct Inherited {
    Timestamp time;
    Topology topology;

    void take(const BusState& copy, const std::string& own_name, Lifecycle& lifecycle);
  };

  using Change = UniqueFunction<Result<>(Lifecycle&)>;

  [[nodiscard]] bool is_broker() const {
    return settings_.broker.get()->name == settings_.cluster.name();
  }
  /// Has the bus run `decide` on its topology, and publish the outcome.
  void change(Change decide, Reply<> done);
  void on_event(const BusEvent& event);
  /// Whether the joining node's state is that of this broker's mesh, which it may thereby become.
  bool shares_mesh(const JoinRequest& request);
  void expire_instances();
  void assign_homes();
  /// Admits a node, and takes in its topology if that is of an earlier broker.
  void admit(const JoinRequest& request, bool of_earlier_broker, Reply<> done);
  void inherit_topics(std::map<std::string, BusEvents> copies, Reply<> done);

  Settings settings_;

  std::shared_ptr<Inherited> inherited_ = std::make_shared<Inherited>();
  Alarm reassign_{*this, [this] { assign_homes(); }};
  Subscriber subscriber_{*this,
                         settings_.bus,
                         {topics::status, std::string(topics::health) + "/memberFault"},
                         std::bind_front(&Controller::on_event, this)};
  Backoff backoff_ = Backoff::between_actors();
};

}  // namespace weir
