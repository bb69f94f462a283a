#include "nodes/assembly/mesh_plan.hpp"

#include "actors/cluster/broker_locator.hpp"
#include "actors/cluster/config_follower.hpp"
#include "actors/cluster/links.hpp"
#include "actors/cluster/membership.hpp"
#include "actors/cluster/remote_streams.hpp"
#include "actors/control/autoscaler.hpp"
#include "actors/control/summarizer.hpp"
#include "actors/pipe/sender_receipts.hpp"
#include "actors/replication/drain_coordinator.hpp"
#include "actors/replication/groups.hpp"
#include "actors/replication/merger.hpp"
#include "actors/replication/mirror.hpp"
#include "actors/replication/promotion_gossip.hpp"
#include "actors/replication/shipper.hpp"
#include "actors/replication/site_gateway.hpp"

namespace weir {
namespace {

struct Broker {
  explicit Broker(Directory& directory)
      : bus(directory.ref<protocol::Bus>("/broker/bus")),
        controller(directory.ref<protocol::Controller>("/broker/controller")),
        manager(directory.ref<protocol::Manager>("/broker/manager")) {}

  Ref<protocol::Bus> bus;
  Ref<protocol::Controller> controller;
  Ref<protocol::Manager> manager;
};

ActorSpec part(const std::string& name, ActorFactory factory, std::string fingerprint = {}) {
  return {.name = name,
          .kind = name,
          .fingerprint = std::move(fingerprint),
          .factory = std::move(factory)};
}

void route_transport(Mesh& mesh, const Ref<protocol::Groups>& groups) {
  mesh.route(calls::commit, groups, &protocol::Groups::commit);
  mesh.route(calls::leave, groups, &protocol::Groups::leave);
  mesh.serve(
      calls::lease, [groups](const Mesh::Caller& caller, Reply<Chunk> done, LeaseRequest request) {
        groups.tell(&protocol::Groups::lease, std::move(request), caller.attempt, std::move(done));
      });
  mesh.serve(calls::share_homes, [&mesh](const Mesh::Caller&, Reply<BusEvents> done,
                                         const std::string& id, const BusEvents& homes) {
    if (id != mesh.mesh_identity.get()->broker.mesh)
      return done(fail(Code::unavailable, mesh.name() + " has not joined that mesh"));
    mesh.learn_homes(homes);
    done(mesh.home_events());
  });
}

}  // namespace

std::vector<ActorSpec> plan_mesh(const Config& config, const MeshPtr& mesh, Directory& directory) {
  if (mesh->setup().network == nullptr) return {};
  const auto wan = std::make_shared<Wan>(mesh);
  std::vector<ActorSpec> specs{
      {.name = "cluster",
       .kind = "supervisor",
       .children = {part("drain_coordinator", factory_of<DrainCoordinator>(mesh)),
                    part("shipper", factory_of<Shipper>(mesh)),
                    part("merger", factory_of<Merger>(mesh, wan)),
                    part("mirror", factory_of<Mirror>(mesh, wan)),
                    part("groups", factory_of<Groups>(mesh)),
                    part("site_gateway", factory_of<SiteGateway>(mesh, wan)),
                    part("promotion_gossip", factory_of<PromotionGossip>(mesh)),
                    part("config_follower", factory_of<ConfigFollower>(mesh)),
                    part("membership", factory_of<Membership>(mesh)),
                    part("broker_locator", factory_of<BrokerLocator>(mesh)),
                    part("links", factory_of<LinksActor>(mesh))}}};
  if (!mesh->may_lead()) return specs;
  const Broker broker(directory);
  const std::string health = config.effective["health"].fingerprint();
  const Autoscaler::Settings scaling{mesh,           broker.bus,     broker.controller,
                                     broker.manager, config.scaling, config.health.window};
  specs.push_back(
      {.name = "broker",
       .kind = "supervisor",
       .children = {
           part("autoscaler", factory_of<Autoscaler>(scaling),
                health + config.effective["autoscaler"].fingerprint()),
           part("manager", factory_of<Manager>(mesh, broker.bus, broker.controller)),
           part("summarizer", factory_of<Summarizer>(mesh, broker.bus, config.health), health),
           part("controller", factory_of<Controller>(mesh, broker.bus)),
           part("bus", factory_of<BusActor>(mesh))}});
  return specs;
}

void route_calls(Mesh& mesh, Runtime& runtime) {
  Directory& directory = runtime.directory();
  serve_streams(mesh, runtime.memory().intake);
  SenderReceipts::serve(mesh);
  mesh.route(calls::greet, directory.ref<protocol::BrokerLocator>("/cluster/broker_locator"),
             &protocol::BrokerLocator::greet);
  mesh.route(calls::become_broker,
             directory.ref<protocol::BrokerLocator>("/cluster/broker_locator"),
             &protocol::BrokerLocator::promote);
  route_transport(mesh, directory.ref<protocol::Groups>("/cluster/groups"));
  if (!mesh.may_lead()) return;
  const Broker broker(directory);
  mesh.route(calls::join, broker.controller, &protocol::Controller::join);
  mesh.route(calls::order, broker.manager, &protocol::Manager::order);
  mesh.route(calls::health, directory.ref<protocol::Summarizer>("/broker/summarizer"),
             &protocol::Summarizer::health);
  mesh.route(calls::scaling, directory.ref<protocol::Autoscaler>("/broker/autoscaler"),
             &protocol::Autoscaler::explain);
  mesh.serve(calls::poll, [bus = broker.bus](const Mesh::Caller& caller,
                                             Reply<std::vector<News>> done, Poll request) {
    bus.tell(&protocol::Bus::poll, std::move(request), caller.attempt, std::move(done));
  });
  mesh.serve(calls::publish,
             [bus = broker.bus](const Mesh::Caller& caller, Reply<> done, std::string topic,
                                BusEvents events, bool from_client) {
               bus.tell(&protocol::Bus::publish, caller.node, std::move(topic), std::move(events),
                        from_client, std::move(done));
             });
}

}  // namespace weir
