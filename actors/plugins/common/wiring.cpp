#include "actors/plugins/common/wiring.hpp"

#include <algorithm>

#include "messages/base/text.hpp"

namespace weir {

std::vector<ServerPlan*> Wiring::join_servers(const std::string& type, const PipeConfig& pipe,
                                              const std::string& path) {
  std::vector<ServerPlan*> joined;
  const auto join = [&](const std::string& of_type, const Setting& options, bool named) {
    // Named by address, so that a reload keeps the listener whatever the config calls it.
    ServerPlan& server = servers_[of_type + ':' + options["listen"].address().text()];
    if (contains(server.receivers, path)) return;
    if (named || server.receivers.empty()) server.options = options;
    server.type = of_type;
    server.receivers.push_back(path);
    server.partitions = std::max(server.partitions, pipe.partitions);
    joined.push_back(&server);
  };
  for (const std::string& name : servers_of(pipe.gatherer))
    join(config_.servers[name].type(), config_.servers[name], true);
  if (joined.empty()) join(type, pipe.gatherer, false);
  return joined;
}

}  // namespace weir
