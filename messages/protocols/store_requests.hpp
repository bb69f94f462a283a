#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "messages/model/audit.hpp"
#include "messages/model/copy.hpp"
#include "messages/model/stream.hpp"

/// What can be asked of a store, as plain values.
namespace weir {

struct Append {
  StreamName stream;
  BatchPtr batch;
  PayloadPtr events;           ///< The batch inflated, if at hand: it spares readers the work.
  uint64_t partition_key = 0;  ///< Batches with the same key go to the same partition.
  std::vector<Checkpoint> checkpoints;
  bool relayed = false;        ///< It entered the mesh at another node or tier.
  std::vector<Append> routed;  ///< For other streams of the same store, in the same write.
};

struct Read {
  StreamName stream;
  std::vector<Position> from;
  uint64_t max_bytes = 0;       ///< In `Batch::weight`. One batch is returned whatever its weight.
  uint64_t until = UINT64_MAX;  ///< No entry starts at or after this offset.
  /// Goes by the ids in `from`, and also reads the logs that are not there, from their start.
  bool other_partitions = false;
  bool by_stored_size = false;  ///< For a reader that will not inflate what it gets.
  bool uncommitted = false;     ///< For a copy, which reads past the commit mark.
  bool with_holes = false;      ///< Gets a hole as a gap, where other readers wait.
};

struct Located {
  std::vector<Position> from;
  std::vector<Position> tails;
  std::vector<Cursor> cursors;  ///< The group's; an empty one where it has none.
};

struct CursorName {
  StreamName stream;
  std::string name;

  auto operator<=>(const CursorName&) const = default;
};

/// The cursors of one name.
struct CursorSet {
  struct Member {
    Position position;
    Cursor cursor;
  };

  std::vector<Member> partitions;

  /// Changes whenever the set does, except by an advance. 0 if it is empty.
  uint64_t stamp = 0;
};

/// A cursor on one partition, as its reader has last seen it.
struct Share {
  CursorName cursor;
  uint32_t partition = 0;
  uint64_t generation = 0;
};

struct Advance {
  CursorName cursor;
  uint32_t partition = 0;
  uint64_t generation = 0;
  uint64_t from = 0;
  uint64_t to = 0;
  Tally tally;  ///< The fate of every event in between.

  /// Stored in the same write, so that a dead letter is neither lost nor kept twice.
  std::vector<BatchPtr> dead_letters;
  /// The log's when the events were read. If they were lost since, others may have their offsets.
  uint64_t epoch = UINT64_MAX;
};

/// A piece of a log that moves to another node, where it keeps its id, offsets and cursors.
struct Handover {
  StreamName stream;
  Position from;  ///< Where the entries begin, and the epoch that the log has now.
  std::vector<Entry> entries;
  /// Given with the last piece, upon which the log counts as the stream's there.
  std::optional<std::map<std::string, Cursor>> cursors;
};

/// Some of a stream's dedup records, for a mirror that has skipped purged events and so cannot tell
/// them from its batches. A page's name is the end of that gap, and then the first record's key.
/// So a page from before a later gap is not taken.
struct ProducerPage {
  std::string name;
  std::string next;  ///< Empty after the last page.
  std::map<std::string, std::string> records;
};

/// All of a merged stream but its events, as of one moment: what a mirror needs to take over.
struct StreamState {
  struct LogState {
    Id id;
    uint64_t head = 0;
    uint64_t tail = 0;
    std::vector<Epoch> epochs;
    std::map<std::string, Cursor> cursors;
    std::vector<AuditPoint> repeats;  ///< The batches do not show these.
    uint64_t commit_mark = no_commit_mark;
    std::string next_producer_page;  ///< The name of the page that it needs next, if any.
  };

  std::vector<LogState> logs;
  std::vector<Checkpoint> checkpoints;  ///< How far each source has been merged.
  ProducerPage producers;
};

/// How a primary's mirrors keep up, with all tenants' logs of one stream.
struct Standings {
  struct Mirror {
    Instant caught_up;  ///< It has synced all that was there at this moment.
    bool lacks_committed = false;
  };

  Instant now;
  bool is_held_back = false;       ///< Whether readers wait for some mirror.
  std::map<Copy, Mirror> mirrors;  ///< Those that have been heard from.
};

/// A group member's request for events that no other member has.
struct LeaseRequest {
  CursorName group;
  Id member;
  uint64_t max_bytes = 0;
  uint64_t max_events = UINT64_MAX;
  Duration lease{};
  Duration wait{};
  std::optional<Position> end;  ///< Only from this log, and before this offset.
  bool offsets_only = false;    ///< It will read the events from a nearer copy.
  /// An answer may have been lost, so what the member holds is freed first.
  bool anew = false;
};

struct CursorEdit {
  enum class Action : uint8_t {
    seek,    ///< Events passed over count as dropped, events gone back over as replayed.
    remove,  ///< Releases what it held.
    replay,  ///< Lets a replay cursor read all dead letters stored so far.
    purge,   ///< Discards all dead letters stored so far.
  };

  Action action = Action::seek;
  Start target;
  std::optional<uint32_t> partition;
};

}  // namespace weir
