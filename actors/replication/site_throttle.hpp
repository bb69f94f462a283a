#pragma once

#include "actors/runtime/cluster_view.hpp"
#include "messages/protocols/store_requests.hpp"

namespace weir {

/// What a node pulls from other sites for all its streams together, held to the config's `links`.
/// Thread-safe.
class SiteThrottle {
 public:
  /// The most that is asked for at once, as stored. One such read is on its way while the last is
  /// being written, so a round trip of 100 ms allows some 800 MB/s of logs.
  static constexpr uint64_t window_bytes = 8 * mib;

  explicit SiteThrottle(ClusterView cluster) : cluster_(std::move(cluster)) {}

  /// How much the next read from `node` may ask for.
  [[nodiscard]] uint64_t read_bytes(const std::string& node) const;
  /// Counts a chunk that has arrived, and says how long to wait before the next read.
  Duration took(const std::string& node, const Chunk& chunk, Instant now);

 private:
  /// The node's site, and the cap; 0 for none.
  [[nodiscard]] std::pair<std::string, uint64_t> limit_for(const std::string& node) const;

  ClusterView cluster_;
  std::mutex mutex_;
  std::map<std::string, Instant> free_at_;
};

/// A chunk's events, and its bytes as they are stored and sent.
Flow stored_flow(const Chunk& chunk);

}  // namespace weir
