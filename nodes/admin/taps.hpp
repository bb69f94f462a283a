#pragma once

#include "actors/runtime/call_client.hpp"
#include "messages/protocols/admin.hpp"
#include "nodes/admin/node_config.hpp"

namespace weir::admin {

/// Attaches taps to this node's actors, for its own operators and for other nodes'. Thread-safe.
class Taps {
 public:
  Taps(Runtime& runtime, const NodeConfig& config, CallClient calls,
       Watched<const Topology> topology)
      : runtime_(runtime),
        config_(config),
        calls_(std::move(calls)),
        topology_(std::move(topology)) {}

  /// It blocks until another node has attached it.
  [[nodiscard]] Result<Tapping> open(const std::string& node, const std::string& path) const;
  /// Empties the tap that another node knows by `id`. The first call attaches it.
  Result<TappedEvents> take_for_peer(const std::string& path, const Id& id);

 private:
  /// A tap on a pipe sees its queue, and one on a sender its filter chain.
  [[nodiscard]] Result<std::shared_ptr<Tap>> attach(const std::string& path) const;

  Runtime& runtime_;
  const NodeConfig& config_;
  CallClient calls_;
  Watched<const Topology> topology_;
  std::mutex mutex_;
  std::map<Id, std::shared_ptr<Tap>> taps_;
};

}  // namespace weir::admin
