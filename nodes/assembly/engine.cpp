#include "nodes/assembly/engine.hpp"

#include <algorithm>

#include "actors/apm/service.hpp"
#include "actors/cluster/mesh_record.hpp"
#include "actors/cluster/remote_streams.hpp"
#include "actors/control/bus.hpp"
#include "messages/base/crypto.hpp"
#include "messages/base/lookup.hpp"
#include "persistence/kv/memory_store.hpp"
#include "persistence/state/state_store.hpp"

namespace weir {

namespace {

void describe(const Config& config, Profile& profile) {
  profile.config = short_hash(config.text);
  profile.pipes = map_each(config.pipes, &PipeConfig::name);
  profile.queues.clear();
  profile.apm_copies = 0;
  profile.apm_unmerged.clear();
  for (const PipeConfig& pipe : config.pipes) {
    profile.apm_copies = std::max(profile.apm_copies, pipe.apm_copies);
    if (pipe.apm_copies > 0 && pipe.in_place && !config.transport.merges.contains(pipe.queue.name))
      profile.apm_unmerged.push_back(pipe.queue.name);
    const bool stays = !pipe.in_place && !config.streams.at(pipe.queue.name).listed;
    if (stays && !contains(profile.queues, pipe.queue.name))
      profile.queues.push_back(pipe.queue.name);
  }
}

bool is_clustered(const MeshSetup& mesh) {
  return mesh.network != nullptr && (!mesh.seeds.empty() || mesh.self.has_role("broker"));
}

StoreSetup plan_store(const StoreBackend& backend, const NodeState& node) {
  const auto inventory = backend.in_memory ? Watched<std::set<StreamName>>() : node.inventory;
  const auto damage = backend.in_memory ? Watched<Damage>() : node.damage;
  return {backend, node.stream_config, node.quotas, node.merged, node.sealed, inventory, damage};
}

void restore(const MeshRecord& kept, const NodeState& node) {
  node.mesh_identity.set(kept.mesh_identity);
  node.bus_replica().replace(kept.bus_state());
  learn_homes(node.homes, kept.homes);
  std::vector<std::string> guarded = kept.peers_with_tokens;
  std::erase_if(guarded, [topology = node.topology.get()](const std::string& name) {
    return topology->find(name) == nullptr;
  });
  node.access->peers_with_tokens.set(std::move(guarded));
  if (!node.cluster.self.has_role("broker") && kept.mesh_identity.broker.id != kept.id)
    node.broker.set(kept.mesh_identity.broker);
}

}  // namespace

NodeState::NodeState(Directory& directory, const MeshSetup& given)
    : setup(given),
      stores(std::make_shared<Stores>(directory, stream_config, inventory)),
      cluster{setup.self, is_clustered(setup), topology, homes, transport},
      calls(cluster.name(), cluster.clustered, server,
            directory.ref<protocol::Links>("/cluster/links")),
      streams_at(reach_streams(cluster, stores, calls,
                               directory.ref<protocol::SiteGateway>("/cluster/site_gateway"))) {
  profile.set(setup.self);
}

MemoryPlan::MemoryPlan(uint64_t budget_bytes)
    : in_flight_bytes(std::max(budget_bytes / 4, 18 * mib) - 12 * mib),
      memtable_bytes(std::clamp(budget_bytes / 16, 4 * mib, 64 * mib)),
      recent_bytes(std::clamp(budget_bytes / 32, 2 * mib, 32 * mib)) {}

Result<std::unique_ptr<Engine>> Engine::open(Runtime& runtime, std::shared_ptr<KeyValueStore> disk,
                                             std::shared_ptr<KeyValueStore> apm_disk,
                                             const Config& config, MeshSetup mesh, Reactor* reactor,
                                             std::string data_directory, size_t ingest_workers) {
  streams::Settings settings{.recent_bytes = MemoryPlan(config.limits.memory_bytes).recent_bytes,
                             .reserve_bytes = config.limits.disk_reserve_bytes,
                             .dedup_horizon = config.limits.dedup_horizon,
                             .max_streams = config.limits.max_streams,
                             .mends = is_clustered(mesh)};
  const auto on_disk =
      std::make_shared<streams::Storage>(std::move(disk), runtime.random(), settings);
  // Producers' records take memory there, and nothing in it outlives the node anyway.
  settings.dedup_horizon = std::min<Duration>(settings.dedup_horizon, 1h);
  settings.recent_bytes /= 2;
  settings.mends = false;
  const auto in_memory = std::make_shared<streams::Storage>(std::make_shared<MemoryStore>(),
                                                            runtime.random(), settings);
  WEIR_TRY(on_disk->journal.open(runtime.wall()));
  WEIR_TRY(in_memory->journal.open({}));
  // After a failure the state is used where it is.
  std::ignore = StateStore(on_disk->journal).migrate();
  const auto kept = MeshRecord::load(on_disk->journal, runtime.random(), runtime.wall());
  if (!kept) return fail(kept.error().within("cannot read this node's identity"));
  mesh.self.id = kept->id;
  mesh.self.incarnation = runtime.random().id().hex().substr(0, 16);
  const NodeState state(runtime.directory(), mesh);
  if (state.cluster.clustered) restore(*kept, state);
  route_calls(state, runtime);
  NodeServices services{runtime,
                        state.stores,
                        state.cluster,
                        state.calls,
                        state.streams_at,
                        state.progress,
                        reactor,
                        std::move(data_directory),
                        std::make_shared<apm::Service>(runtime, state.server, std::move(apm_disk))};
  services.ingest = std::make_shared<Ingest>(
      Ingest{{state.access, state.tenants, state.profile, state.progress, state.topology,
              !mesh.seeds.empty()},
             state.cluster,
             services.stores,
             runtime.directory().ref<protocol::Shipper>("/cluster/shipper"),
             state.requests_in_flight,
             std::make_shared<WorkerPool>(runtime.directory(), ingest_workers)});
  NodeStores stores{plan_store({runtime.pool(), on_disk, false}, state),
                    plan_store({runtime.pool(), in_memory, true}, state)};
  return std::make_unique<Engine>(state, std::move(stores), std::move(services));
}

Result<> Engine::apply(const Config& config, const PluginTable& plugins, Reply<> done,
                       bool gathering, std::optional<ActorSpec> alerts) {
  WEIR_LET(root, plan_node(config, plugins, stores_, state_, services_, gathering));
  if (alerts) root.children.insert(root.children.begin(), std::move(*alerts));
  StreamConfig streams{config.streams, config.memory_streams};
  // What is said every second is not worth an fsync, nor missed after a restart.
  for (const char* topic : {topics::ping, topics::health}) {
    streams.in_memory.insert(BusActor::stream_of(topic).name);
    streams.policies[BusActor::stream_of(topic).name] = {.retention = 1min, .max_bytes = 1 * mib};
  }
  state_.stream_config.set(std::move(streams));
  state_.transport.set(config.transport);
  state_.profile.update([&](Profile& profile) { describe(config, profile); });
  if (tree_) {
    tree_->reconcile(std::move(root), std::move(done));
  } else {
    tree_.emplace(services_.runtime, root, std::move(done));
  }
  return {};
}

}  // namespace weir
