#include "actors/cluster/mesh.hpp"

#include "actors/cluster/remote_streams.hpp"
#include "actors/ingest/access.hpp"
#include "messages/model/control/placement.hpp"

namespace weir {
namespace {

StreamName entrance_of(const ClusterView& cluster, const std::shared_ptr<Stores>& stores,
                       StreamName stream) {
  if (stores->is_replicated(stream)) return {stream.name, stream.tenant, Tier::spool};
  const bool keeps =
      cluster.self.has_role("collector") &&
      placement::queue_owners(*cluster.topology.get(), stream, cluster.name()).empty();
  stream.tier =
      stores->queue_tier(stream).value_or(keeps || !cluster.clustered ? Tier::local : Tier::spool);
  return stream;
}

}  // namespace

Mesh::Mesh(Directory& directory, std::shared_ptr<Stores> stores, const MeshSetup& setup)
    : setup_(setup),
      stores_(std::move(stores)),
      access(std::make_shared<Access>()),
      cluster{setup.self,
              setup.network != nullptr && (!setup.seeds.empty() || setup.self.has_role("broker")),
              topology, homes, transport},
      calls(cluster.name(), cluster.clustered, server,
            directory.ref<protocol::Links>("/cluster/links")),
      streams_at(reach_streams(cluster, stores_, calls,
                               directory.ref<protocol::SiteGateway>("/cluster/site_gateway"))),
      entrance(std::bind_front(entrance_of, cluster, stores_)) {
  profile.set(setup.self);
}

}  // namespace weir
