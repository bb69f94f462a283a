#pragma once

#include "messages/model/store_view.hpp"
#include "messages/protocols/reply.hpp"
#include "messages/protocols/store_requests.hpp"

namespace weir::protocol {

/// A node's streams, as this node and others use them. A reply that reports a change waits for its
/// commit.
class Streams {
 public:
  virtual ~Streams() = default;

  /// Stores a batch, less the events that the stream has had before.
  virtual void append(Append request, Attempt attempt, Reply<> done) = 0;

  /// Reads from the first listed partition that has something, waiting up to `wait` for one to.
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

/// The actor that owns a node's streams.
class Store : public Streams {
 public:
  /// A gatherer's checkpoints, as of all appends sent before.
  virtual void checkpoints(StreamName stream, std::string prefix,
                           Reply<std::vector<Checkpoint>> done) = 0;

  /// An operator's change to a cursor. Answers with the number of events that it concerns.
  virtual void edit_cursor(CursorName name, CursorEdit edit, Reply<uint64_t> done) = 0;

  /// Stores a piece of another node's log, and answers with the offset that it needs next.
  /// Repeating it is harmless.
  virtual void take_over(Handover piece, Reply<uint64_t> done) = 0;

  /// Empties a log that another node has taken over, and gives it a new id.
  virtual void give_up(StreamName stream, Id log, Reply<> done) = 0;

  /// Says that the config has changed. The store looks it up, as it does when it starts.
  virtual void reconfigure() = 0;

  virtual void view(Reply<StoreView> done) = 0;

  /// Syncs and marks the stop as clean. Later changes are refused.
  virtual void close(Reply<> done) = 0;
};

}  // namespace weir::protocol
