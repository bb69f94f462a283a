#pragma once

#include "actors/replication/site_throttle.hpp"
#include "actors/runtime/call_client.hpp"
#include "actors/runtime/part.hpp"
#include "actors/store/stores.hpp"
#include "messages/base/backoff.hpp"

namespace weir {

struct MirrorSettings {
  ClusterView cluster;
  std::shared_ptr<Stores> stores;
  CallClient calls;
  std::shared_ptr<SiteThrottle> throttle;
  Watched<Homes> homes;
};

/// Keeps a copy of one merged stream, with the same id, offsets and epochs, and exchanges cursors
/// with the original. Events that only the copy has are given back before it drops them.
class Replica final : public Part {
 public:
  /// `origin` is the primary; or a mirror, for a primary that has lost its disk.
  Replica(const Actor& actor, const MirrorSettings& settings, StreamName mirror, std::string origin,
          Tier origin_tier);

  [[nodiscard]] bool follows(const std::string& origin, Tier tier) const {
    return origin == origin_ && tier == original_.tier;
  }
  /// Whether it has had all that the origin had when they last compared.
  [[nodiscard]] bool caught_up() const { return caught_up_; }
  [[nodiscard]] std::string describe() const;

 private:
  void sync();
  void on_compared(const StreamState& own, StreamState theirs);
  void pull();
  void on_chunk(Chunk chunk);
  void write();
  /// Whether `copy` must first drop what its primary lacks, which it has then begun to do.
  bool has_diverged(const StreamState::LogState& copy, const StreamState& theirs);
  /// `common` is where the copy's log parts from its primary's, if that is the same log.
  void give_back(Position from, uint64_t end, std::optional<uint64_t> common);
  /// For a primary that began another log on its empty disk, before it heard of the first.
  void choose_between_logs();
  void drop_from(std::optional<uint64_t> common);
  void acknowledge();
  [[nodiscard]] std::string cost_of_forcing() const;
  void start_again(const Error& cause);

  const MirrorSettings& settings_;
  StreamName mirror_;
  std::string origin_;
  StreamName original_;
  Backoff backoff_{20ms, 1s};

  bool pulling_ = false;
  bool reading_ = false;
  bool writing_ = false;
  bool refused_ = false;  ///< By its own store, the last time that it wrote.
  bool guarded_ = false;  ///< The origin's log has a commit mark.
  /// It has skipped purged events, and still lacks the checkpoints or dedup records that tell of
  /// them.
  bool would_merge_again_ = false;
  std::optional<Position> next_;
  /// The end of what is on this disk and the origin's alike, if either has a commit mark.
  std::optional<Position> synced_;
  uint64_t tail_ = 0;
  std::optional<Chunk> arrived_;
  /// The origin's state, which is taken once the events that it tells of are here.
  std::optional<StreamState> awaited_;
  uint64_t settled_tail_ = UINT64_MAX;
  uint64_t behind_ = 0;
  bool caught_up_ = false;
};

/// Runs a `Replica` for each stream that this node mirrors. A primary that has lost its disk is
/// restored by the same means.
class Mirror final : public Actor {
 public:
  Mirror(Context& context, MirrorSettings settings)
      : Actor(context), settings_(std::move(settings)) {}

  void boot(Reply<> done) override;
  [[nodiscard]] Details inspect() const override { return describe_parts(replicas_); }

 private:
  void review();
  /// Whom this node copies a home's streams from; empty if it does not.
  [[nodiscard]] std::string origin_of(const Home& home) const;
  void take_back(const Home& home);

  MirrorSettings settings_;
  std::map<StreamName, std::unique_ptr<Replica>> replicas_;
  std::set<std::string> taking_back_;
  Alarm alarm_{*this, [this] { review(); }};
};

}  // namespace weir
