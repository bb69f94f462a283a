#include "nodes/assembly/node_state.hpp"

#include "actors/cluster/remote_streams.hpp"

namespace weir {

NodeState::NodeState(Directory& directory, const MeshSetup& given)
    : setup(given),
      stores(std::make_shared<Stores>(directory, stream_config, inventory)),

      cluster{setup.self,
              setup.network != nullptr && (!setup.seeds.empty() || setup.self.has_role("broker")),
              topology, homes, transport},
      calls(cluster.name(), cluster.clustered, server,
            directory.ref<protocol::Links>("/cluster/links")),
      streams_at(reach_streams(cluster, stores, calls,
                               directory.ref<protocol::SiteGateway>("/cluster/site_gateway"))) {
  profile.set(setup.self);
}

}  // namespace weir
