#pragma once

#include <list>

#include "actors/replication/batch_cache.hpp"
#include "actors/replication/site_throttle.hpp"
#include "actors/runtime/call_client.hpp"
#include "messages/protocols/replication.hpp"

namespace weir {

/// Reads from other sites for consumers and pipes. All of a site's reads of a stream go through one
/// of its nodes, which fetches each batch once and keeps the latest.
class SiteGateway final : public Actor, public protocol::SiteGateway {
 public:
  SiteGateway(Context& context, ClusterView cluster, CallClient calls,
              std::shared_ptr<SiteThrottle> throttle)
      : Actor(context),
        cluster_(std::move(cluster)),
        calls_(std::move(calls)),
        throttle_(std::move(throttle)),
        cache_(runtime().memory().delivery.limit() / 2) {}
  ~SiteGateway() override { life_.abandon(); }

  [[nodiscard]] Details inspect() const override;
  void read(std::string node, Read request, Duration wait, Attempt attempt,
            Reply<Chunk> done) override;
  void read_for_site(std::string node, Read request, Duration wait, Attempt attempt,
                     Reply<Chunk> done) override;

 private:
  struct PendingRead {
    std::string node;
    Read request;
    Instant deadline;
    Attempt attempt;
    Reply<Chunk> done;
  };

  /// A read that is under way, and those that it may answer too.
  struct Fetch {
    PendingRead first;
    std::list<std::pair<Instant, PendingRead>> joined;  ///< With when they stop waiting for it.
  };

  void serve(PendingRead pending);
  void fetch(PendingRead pending);
  void on_fetched(uint64_t number, Result<Chunk> chunk);
  void expire();

  ClusterView cluster_;
  CallClient calls_;
  std::shared_ptr<SiteThrottle> throttle_;
  BatchCache cache_;
  Instant used_at_;
  std::map<uint64_t, Fetch> fetches_;
  uint64_t next_number_ = 0;
  /// Nodes of this site that have failed a read, and until when they are passed over.
  std::map<std::string, Instant> avoided_;
  Attempt life_;
  Alarm alarm_{*this, [this] { expire(); }};
};

}  // namespace weir
