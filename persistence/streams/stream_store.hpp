#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "messages/base/random.hpp"
#include "persistence/streams/journal.hpp"

namespace weir {

struct StoreSettings {
  std::string site;
  uint64_t recent_bytes = 8 * mib;

  /// Input is refused below this much free disk, which leaves room to drain and to recover.
  uint64_t reserve_bytes = 64 * mib;

  /// A producer that is silent for this long, and for its stream's retention, is forgotten.
  Duration dedup_horizon = 7 * 24h;
  uint32_t max_streams = 10'000;

  /// How many logs may have a space of their own.
  uint32_t own_spaces = 32;
};

/// The streams of one node: quotas, retention, dedup and cursors, over a key-value store.
///
/// Changes are staged and take effect together at `commit`; only then may they be acknowledged.
/// Queries other than `read` expect nothing to be staged. It is given the time, and used by one
/// thread at a time. `protocol::Store` describes the operations.
class StreamStore {
 public:
  StreamStore(std::shared_ptr<KeyValueStore> disk, Random& random, StoreSettings settings);

  Result<> open(Timestamp now = {}) { return journal_.open(now); }
  Result<> roll_back() { return journal_.roll_back(); }
  Result<> close();

  /// See `KeyValueStore::snapshot`. A store that opens it knows that it has gone back in time.
  Result<> snapshot(const std::string& directory, Timestamp now);

  Result<> configure(StreamPolicies policies, TenantQuotas quotas = {});
  /// Has these streams, and no others, hold their events for the merger.
  Result<> set_merged(MergedNames names);
  Result<> append(const Append& request, Timestamp now);
  Result<> open_cursor(const CursorName& name, CursorMode mode, const Start& start);
  Result<> advance(const Advance& request, Timestamp now);
  Result<> commit_group(const CursorName& name, const std::vector<Position>& positions,
                        Timestamp now = {});
  /// A reader of the group begins at these positions. A new group is owed nothing before them; an
  /// older one drops what it has not read of that.
  Result<> start_group(const CursorName& name, const std::vector<Position>& positions);
  Result<uint64_t> edit_cursor(const CursorName& name, const CursorEdit& edit);

  Result<uint64_t> take_over(const Handover& piece, Timestamp now);
  /// From now until `give_up`, also after a restart, the log takes no events: `heir` may have it.
  Result<> promise(const StreamName& stream, const Id& log, const std::string& heir);
  Result<> give_up(const StreamName& stream, const Id& log);

  // Merged streams and their mirrors, in stream_mirroring.cpp.
  /// Makes this node the stream's primary from `epoch` on, with what it has as a mirror.
  Result<> assume(const StreamName& merged, uint64_t epoch,
                  const std::vector<std::string>& mirrors);
  /// Makes what it has as the primary a mirror's copy.
  Result<> demote(const StreamName& merged);
  /// Sets aside a mirror's copy that its primary's log no longer continues.
  Result<> set_aside(const StreamName& mirror);
  /// Adds the next entries of the primary's log.
  Result<> replicate(const StreamName& mirror, const Chunk& chunk, Timestamp now);
  Result<StreamState> state(const StreamName& stream);
  /// Takes the later of each cursor, and the checkpoints if it has all the events that they cover.
  Result<> merge_state(const StreamName& stream, const StreamState& theirs, Timestamp now);
  /// Moves another node's cursor, and creates it if need be.
  Result<> place(const CursorName& name, CursorMode mode, const std::vector<Position>& positions);

  /// Moves a cursor back to `to`, or as near as is still stored. Returns by how many events.
  Result<uint64_t> rewind(const CursorName& name, const Position& to);

  /// The same, in each partition to where the cursor `other` is.
  Result<uint64_t> rewind_to(const CursorName& name, const std::string& other);

  /// Commits what a member of a group has dealt with. `Code::stale` if those events are not here
  /// yet.
  Result<> settle(const CursorName& name, const std::vector<Stretch>& stretches, Timestamp now);
  /// Takes a group's cursor from another copy if it has been reset there. Else the news of that
  /// reset, which travels more slowly, would undo the commits that came after it.
  Result<> follow_reset(const CursorName& name, Cursor theirs);
  /// The counts of every tier of a stream that is here.
  Result<std::vector<AuditPoint>> audit(const StreamName& stream, int64_t first_minute);

  /// Whether a log has changed its tier since the last call.
  bool take_moved() { return journal_.take_moved(); }
  [[nodiscard]] bool has_staged() const { return journal_.has_staged(); }
  [[nodiscard]] uint64_t staged_bytes() const { return journal_.staged_bytes(); }

  /// Returns the streams that have grown.
  Result<std::set<StreamName>> commit() { return journal_.commit(); }

  /// To be called about once a second: applies retention, and recovers from a failed disk.
  /// Returns whether it recovered, after which cursors may have moved back.
  bool maintain(Timestamp now);

  /// A chunk without entries means that there is nothing to read yet.
  Result<Chunk> read(const Read& request);
  Result<Located> locate(const StreamName& stream, const std::optional<Start>& start,
                         const std::string& group);
  Result<std::vector<Checkpoint>> checkpoints(const StreamName& stream, std::string_view prefix);
  [[nodiscard]] CursorSet cursors(const CursorName& name) const;
  Result<StoreView> view();
  /// The users' streams that have ever had an event in the logs that they have now.
  [[nodiscard]] std::set<StreamName> inventory() const;

  /// How long the stream remembers a producer that is silent.
  [[nodiscard]] Duration dedup_horizon_of(const StreamName& stream) const {
    return std::max(settings_.dedup_horizon, policy_of(stream).retention);
  }

  /// Why no input is taken now, if none is.
  [[nodiscard]] std::optional<Error> refusal() const;

 private:
  [[nodiscard]] const StreamPolicy& policy_of(const StreamName& stream) const;
  [[nodiscard]] Error no_such_stream(const StreamName& stream) const;
  [[nodiscard]] Error no_such_cursor(const CursorName& name) const;
  Result<std::vector<Log*>> find_or_create(const StreamName& stream, bool relayed = false);
  Result<> store_batch(Log& log, const BatchPtr& batch, const PayloadPtr& events, Timestamp now,
                       bool relayed = false);
  [[nodiscard]] Log* find_log(const StreamName& stream, const Id& id) const;
  Result<> count_consumed(Log& log, const std::string& group, Range range, Timestamp now);
  Result<> copy_entry(Log& log, const Entry& entry, Timestamp now);
  Result<> store_dead_letters(const Advance& request, Timestamp now);
  Result<Chunk> read_log(Log& log, uint64_t from, const Read& request);

  Result<> check_stream_count(const StreamName& stream, bool relayed) const;

  // In stream_handover.cpp.
  void forget_stale_handovers(Timestamp now);
  Result<> move_queue(const std::string& name, Tier tier);
  void hold_for_shipper(Log& log);

  // In stream_mirroring.cpp.
  void hold_for_merger(Log& log);

  // In stream_retention.cpp.
  Result<> check_tenant_room(const StreamName& stream, uint64_t bytes);
  Result<> check_disk_room(uint64_t bytes);
  Result<> make_room(const StreamName& stream, uint64_t bytes);
  Result<> apply_retention(Timestamp now);
  Result<> free_delivered();
  Result<> expire_producers(Timestamp now);

  std::shared_ptr<KeyValueStore> disk_;
  Random& random_;
  StoreSettings settings_;
  Journal journal_;
  StreamPolicies policies_;
  TenantQuotas quotas_;
  std::optional<MergedNames> merged_;  ///< Until it is known, cursors are left as they are.
  std::map<Id, Timestamp> handovers_seen_;
  std::map<StreamName, std::string> refusals_;
  uint64_t free_bytes_ = 0;  ///< An estimate that errs low; 0 makes the next append look again.
  std::optional<Error> disk_full_;
  /// The disk counts as full, and is freed, until the largest batch that it refused would fit.
  uint64_t refused_bytes_ = 0;
  Timestamp producers_checked_;
  Timestamp audit_checked_;
  bool closed_ = false;
};

}  // namespace weir
