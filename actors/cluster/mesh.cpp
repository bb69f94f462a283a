#include "actors/cluster/mesh.hpp"

#include "actors/cluster/remote_streams.hpp"
#include "actors/ingest/access.hpp"

namespace weir {

Mesh::Mesh(Directory& directory, const MeshSetup& setup)
    : setup_(setup),
      stores_(std::make_shared<Stores>(directory, stream_config, inventory)),
      access(std::make_shared<Access>()),
      cluster{setup.self,
              setup.network != nullptr && (!setup.seeds.empty() || setup.self.has_role("broker")),
              topology, homes, transport},
      calls(cluster.name(), cluster.clustered, server,
            directory.ref<protocol::Links>("/cluster/links")),
      streams_at(reach_streams(cluster, stores_, calls,
                               directory.ref<protocol::SiteGateway>("/cluster/site_gateway"))) {
  profile.set(setup.self);
}

}  // namespace weir
