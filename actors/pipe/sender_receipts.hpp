#pragma once

#include <deque>

#include "actors/runtime/part.hpp"
#include "actors/store/stream_access.hpp"
#include "messages/model/receipts.hpp"
#include "messages/protocols/pipe.hpp"

namespace weir {

/// What one sender has had of a stream, so that it does not deliver again what comes back at other
/// offsets after a promotion or a change of `merge`. Each node keeps its own on disk.
class SenderReceipts : Part {
 public:
  /// A node, and a stream as it is there.
  using Place = std::pair<std::string, StreamName>;

  /// What is to be added.
  struct Recovery {
    std::vector<std::string> peers;  ///< The receipts of the pipe's copies on these nodes.
    std::vector<Place> former;       ///< Whatever else the cursor has passed there.
    std::function<void(bool whole)> then;
    Instant deadline;
    bool whole = true;  ///< Whether every node has answered.
  };

  SenderReceipts(const Actor& actor, StreamAccess access, const CursorName& cursor);

  /// Lets other nodes ask for this node's.
  static void serve(const CallServer& server, Ref<protocol::State> state);

  /// Nodes that do not answer within some seconds are left out.
  void recover(Recovery what);
  [[nodiscard]] bool is_recovering() const { return !recoveries_.empty(); }

  /// Says which of a batch's events are repeats, and how others can know them.
  void mark(PendingBatch& pending, const CursorSet::Member& cursor, Tier tier) const;
  /// The sender is through with the entry, from offset `from` on.
  void add(const Entry& entry, uint64_t from, const CursorSet::Member& cursor,
           const Outcome& outcome);

  /// Whether all is on disk that can be.
  [[nodiscard]] bool stored() const { return failing_ || (!writing_ && !receipts_.has_changes()); }

 private:
  /// What a cursor has passed in one log. It has skipped what lies before `start`.
  struct Passed {
    Position end;
    uint64_t start = 0;
  };

  void load();
  void load_again(const Error& cause);
  void ask_peers();
  void visit_next_place();
  /// Both say whether the step that has failed is taken again.
  bool tries_again(const std::string& node, const Error& error, void (SenderReceipts::*step)());
  bool tries_place_again(const Error& error);
  void read_passed(std::vector<Passed> ends);
  void note_undelivered(const Entry& entry, Range offsets);
  void note(const Entry& entry, uint64_t from, const Id& log);
  void store();

  StreamAccess access_;
  CursorName cursor_;
  std::string prefix_;
  Id sender_;
  Receipts receipts_;
  std::optional<Duration> horizon_;  ///< Known once it has loaded.
  std::deque<Recovery> recoveries_;
  bool writing_ = false;
  bool resting_ = false;
  bool failing_ = false;
};

}  // namespace weir
