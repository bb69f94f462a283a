#pragma once

#include <atomic>

#include "actors/store/stream_access.hpp"
#include "messages/protocols/replication.hpp"

namespace weir {

/// Puts other nodes' streams behind the same messages as this node's.
StreamsAt reach_streams(ClusterView cluster, std::shared_ptr<Stores> stores, CallClient calls,
                        Ref<protocol::SiteGateway> gateway);

struct ServedStreams {
  ClusterView cluster;
  std::shared_ptr<Stores> stores;
  Credit memory;  ///< Peers' batches draw on it.
  std::shared_ptr<std::atomic<int64_t>> requests_in_flight;
  /// The node that last opened each cursor.
  Watched<std::map<CursorName, std::string>> readers;
};

/// The other end: lets peers use this node's streams.
void serve_streams(const CallServer& server, const ServedStreams& served);

}  // namespace weir
