#pragma once

#include "messages/model/state.hpp"
#include "messages/model/store_view.hpp"
#include "messages/protocols/mending.hpp"
#include "messages/protocols/reply.hpp"
#include "messages/protocols/store_requests.hpp"

/// The messages of a store, by job. They take effect in the order in which they arrive, and a reply
/// that reports a change waits for its commit.
namespace weir::protocol {

/// A node's streams, as this node and others use them.
class Streams {
 public:
  virtual ~Streams() = default;

  /// Stores a batch, less the events that the stream has had before.
  virtual void append(Append request, Attempt attempt, Reply<> done) = 0;

  /// Reads from the first listed partition that has something, waiting up to `wait` for one to.
  /// At a hole it waits a moment for the mending, whatever `wait` is, and then answers that
  /// it is busy, `Code::full`.
  virtual void read(Read request, Duration wait, Attempt attempt, Reply<Chunk> done) = 0;

  /// The positions that `start` stands for. Without one, the group's, else the earliest.
  virtual void locate(StreamName stream, std::optional<Start> start, std::string group,
                      Reply<Located> done) = 0;

  /// Creates a cursor on every partition where it is missing, and the stream if need be.
  virtual void open_cursor(CursorName name, CursorMode mode, Start start, Reply<> done) = 0;

  /// Answers once the cursor differs from `seen` other than by its reader's own advances. The
  /// cursor counts as in use until then, or until the attempt is abandoned.
  virtual void watch_cursor(CursorName name, uint64_t seen, Attempt attempt,
                            Reply<CursorSet> done) = 0;

  /// Moves a cursor past events that its reader has settled. Repeating it is harmless.
  virtual void advance(Advance request, Reply<> done) = 0;

  /// Stores a consumer group's position.
  virtual void commit_group(CursorName name, std::vector<Position> positions, Reply<> done) = 0;
};

/// What only the node's own actors may ask of its streams.
class LocalStreams : public Streams {
 public:
  /// A gatherer's checkpoints, as of all appends sent before.
  virtual void checkpoints(StreamName stream, std::string prefix,
                           Reply<std::vector<Checkpoint>> done) = 0;

  /// How long the stream remembers a producer that is silent.
  virtual void dedup_horizon(StreamName stream, Reply<Duration> done) = 0;
};

/// Moves the cursors that hold events for other nodes.
class Holds {
 public:
  virtual ~Holds() = default;

  /// Moves the cursor, also backwards, and creates it if need be.
  virtual void hold(CursorName name, std::vector<Position> positions, Reply<> done) = 0;

  /// Removes the cursor, even if it is in use.
  virtual void release(CursorName name, Reply<> done) = 0;

  /// Moves a cursor back to `to`, or as near as is still stored. Answers by how many events.
  virtual void rewind(CursorName name, Position to, Reply<uint64_t> done) = 0;

  /// The same, in each partition to where the cursor `other` is.
  virtual void rewind_to(CursorName name, std::string other, Reply<uint64_t> done) = 0;
};

/// Lets an analyzer go on from a cursor while another, which may have counted past it, is down.
/// Both fail with `Code::stale` unless the cursor has the share's generation.
class Reservations {
 public:
  virtual ~Reservations() = default;

  /// Notes that `node` may count the events before `end`. Answers with that, or the log's end.
  virtual void reserve(Share share, std::string node, uint64_t end, Reply<uint64_t> done) = 0;

  /// Begins the next generation, and answers with the end of what other nodes may have counted.
  virtual void seize(Share share, std::string node, Reply<uint64_t> done) = 0;
};

/// The cursors of consumer groups whose members share the events.
class GroupCursors {
 public:
  virtual ~GroupCursors() = default;

  /// A reader of the group begins at these positions. A new group is owed nothing before them; an
  /// older one drops what it has not read of that.
  virtual void start_group(CursorName name, std::vector<Position> positions, Reply<> done) = 0;

  /// Commits what a member has dealt with, and answers with the group's cursor. `original` is that
  /// cursor at the node that leased the events, if this is another. `Code::stale` if those events
  /// are not here yet.
  virtual void settle(CursorName name, std::vector<OffsetRange> stretches,
                      std::optional<Cursor> original, Reply<Cursor> done) = 0;
};

/// Merged streams and their mirrors. Each `StreamState` is as of after the change.
class Replicas {
 public:
  virtual ~Replicas() = default;

  virtual void stream_state(StreamName stream, Reply<StreamState> done) = 0;

  /// Makes this node the stream's primary from `epoch` on, with what it has as a mirror. If it
  /// is `guarded`, readers stop at its commit mark.
  virtual void become_primary(StreamName merged, uint64_t epoch, std::vector<std::string> mirrors,
                              bool guarded, Reply<StreamState> done) = 0;

  /// Makes what it has as the primary a mirror's copy, and takes the primary's cursors and
  /// checkpoints.
  virtual void become_mirror(StreamName mirror, std::optional<StreamState> primary, Attempt attempt,
                             Reply<StreamState> done) = 0;

  /// At the primary: moves a mirror's cursor to the end of what the two share, and takes its
  /// readers' progress. Any copy answers with the dedup records that the mirror asks for.
  virtual void sync_mirror(CursorName name, StreamState mirror, Reply<StreamState> done) = 0;

  /// Adds the next entries of the primary's log, after taking its cursors if they are given.
  virtual void replicate(StreamName mirror, Chunk chunk, bool guarded,
                         std::optional<StreamState> primary, Reply<> done) = 0;

  /// At the primary: from now on the commit marks of all tenants' streams of this name wait for
  /// these mirrors, and for no others.
  virtual void count_on(std::string stream, uint64_t epoch, std::vector<Copy> mirrors,
                        Reply<Standings> done) = 0;

  /// At the primary: a mirror has synced this much. Answers with the commit mark once that has come
  /// as far, or after a second.
  virtual void acknowledge(StreamName merged, Copy mirror, Position synced,
                           Reply<uint64_t> done) = 0;

  /// At a mirror: takes the answer to that.
  virtual void follow_commit_mark(StreamName mirror, Position synced, uint64_t mark) = 0;

  /// Removes a mirror's events from `offset` on. `Code::stale` if any of them may have been read.
  virtual void truncate_mirror(StreamName mirror, uint64_t offset, Reply<> done) = 0;

  /// Discards a mirror's copy that its primary's log no longer continues.
  virtual void discard_mirror(StreamName mirror, Reply<> done) = 0;
};

/// Moves a log from a node that drains to its successor.
class Handovers {
 public:
  virtual ~Handovers() = default;

  /// Stores a piece of another node's log, and answers with the offset that it needs next.
  /// Repeating it is harmless.
  virtual void take_over(Handover piece, Reply<uint64_t> done) = 0;

  /// From now until `give_up`, also after a restart, the log takes no events: `successor` may have
  /// it.
  virtual void freeze(StreamName stream, Id log, std::string successor,
                      Reply<StreamState> done) = 0;

  /// Empties a log that another node has taken over, and gives it a new id.
  virtual void give_up(StreamName stream, Id log, Reply<> done) = 0;
};

/// What a node keeps for itself, by table and key. Only the disk's store has it.
class State {
 public:
  virtual ~State() = default;

  virtual void get(StateTable table, std::string key, Reply<std::optional<std::string>> done) = 0;

  /// The entries whose keys start with `prefix`, in order.
  virtual void list(StateTable table, std::string prefix, Reply<std::vector<StateEntry>> done) = 0;

  /// All or nothing, and durable no later than any change to a stream that is asked for after it.
  virtual void put(StateTable table, std::vector<StateEntry> entries, Reply<> done) = 0;
};

/// For operators, and for the node's own stop.
class StoreAdmin {
 public:
  virtual ~StoreAdmin() = default;

  virtual void view(Reply<StoreView> done) = 0;

  /// The audit's counts of every tier of a stream that is here.
  virtual void audit(StreamName stream, int64_t first_minute,
                     Reply<std::vector<AuditPoint>> done) = 0;

  /// Both answer with the number of events that the change concerns.
  virtual void edit_cursor(CursorName name, CursorEdit edit, Reply<uint64_t> done) = 0;
  /// Creates the group if need be.
  virtual void reset_group(CursorName name, Start target, Reply<uint64_t> done) = 0;

  /// Makes `directory`, on the same file system, a backup of the store as it is now.
  virtual void snapshot(std::string directory, Reply<> done) = 0;

  /// Syncs and marks the stop as clean. Later changes are refused.
  virtual void close(Reply<> done) = 0;
};

/// All that a store's actor speaks. A `Ref` to it converts to a `Ref` to any part.
class Store : public LocalStreams,
              public Holds,
              public Reservations,
              public GroupCursors,
              public Replicas,
              public Handovers,
              public Mending,
              public State,
              public StoreAdmin {};

}  // namespace weir::protocol
