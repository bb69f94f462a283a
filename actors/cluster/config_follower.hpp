#pragma once

#include "actors/runtime/watched.hpp"
#include "messages/model/control/bus_state.hpp"
#include "messages/protocols/cluster.hpp"
#include "messages/protocols/node_host.hpp"

namespace weir {

/// Keeps a node that has no `--config` on the config that the bus has for it.
class ConfigFollower final : public Actor {
 public:
  struct Settings {
    NodeHost* host = nullptr;
    Watched<const BusState> bus_state;
    Watched<const MeshIdentity> mesh_identity;
    Watched<Profile> profile;
    Watched<NodeProgress> progress;
  };

  ConfigFollower(Context& context, Settings settings)
      : Actor(context), settings_(std::move(settings)) {}

  void boot(Reply<> done) override;

 private:
  void review();
  void on_applied(const std::string& artifact, const Result<>& outcome);

  Settings settings_;
  bool applying_ = false;
  Instant retry_at_;
  Alarm alarm_{*this, [this] { review(); }};
};

}  // namespace weir
