#pragma once

#include "actors/runtime/call_client.hpp"
#include "actors/runtime/cluster_view.hpp"
#include "actors/store/stores.hpp"

namespace weir {

/// The store that has a stream on any node, this one included.
using StreamsAt =
    std::function<Ref<protocol::Streams>(const std::string& node, const StreamName& stream)>;

/// What it takes to find a stream's logs and to work on them, whichever nodes hold them.
struct StreamAccess {
  ClusterView cluster;
  std::shared_ptr<Stores> stores;
  CallClient calls;
  StreamsAt streams_at;
};

}  // namespace weir
