#pragma once

#include "actors/cluster/mesh.hpp"

namespace weir {

/// Keeps a node that has no `--config` on the config that the bus has for it.
class ConfigFollower final : public Actor {
 public:
  ConfigFollower(Context& context, MeshPtr mesh) : Actor(context), mesh_(std::move(mesh)) {}

  void boot(Reply<> done) override;

 private:
  void review();
  void on_applied(const std::string& artifact, const Result<>& outcome);

  MeshPtr mesh_;
  bool applying_ = false;
  Instant retry_at_;
  Alarm alarm_{*this, [this] { review(); }};
};

}  // namespace weir
