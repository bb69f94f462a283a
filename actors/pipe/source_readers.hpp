#pragma once

#include <list>

#include "actors/pipe/cursor_reader.hpp"
#include "actors/store/stream_access.hpp"

namespace weir {

/// A pipe's readers of a stream, on this node and on those others that fall to this copy of the
/// pipe. The cursors stay with the logs, so any copy can carry on from another. Part of the actor
/// that owns it.
class SourceReaders {
 public:
  struct Source {
    StreamAccess access;
    StreamName stream;
    std::string pipe;          ///< Empty to read only this node's partitions.
    std::optional<Tier> tier;  ///< Without one, the merged stream if there is one.
    uint32_t apm_copies = 0;   ///< Both as in `PipeConfig`.
    bool follows_primary = false;
    bool waits_for_dead = false;  ///< A copy of the pipe that is down keeps its share.
  };

  /// A node, and the stream as it is there. That has no name where the pipe read in the past, and
  /// has only dead letters left.
  using Place = SenderReceipts::Place;
  using Readers = std::list<CursorReader>;
  /// Adds the readers for one node, with `suffix` after their cursors' names. `opened` is held
  /// until those are open.
  using Opener = std::function<void(Readers& readers, const Place& place, const std::string& suffix,
                                    const CursorReader::BeforeOpening&, const Gather<>& opened)>;

  SourceReaders(const Actor& actor, Source source, Opener opener)
      : actor_(actor), source_(std::move(source)), opener_(std::move(opener)) {}

  /// Answers once this node's cursors are open: it does not wait for other nodes.
  void start(Reply<> done);

  /// Reads this node's partitions up to `tails`, and all else no further than it has.
  void stop_at(const std::vector<Position>& tails);
  [[nodiscard]] bool finished() const;

  [[nodiscard]] Flow in_flight() const;
  [[nodiscard]] const std::map<Place, Readers>& by_place() const { return readers_; }

 private:
  void keep_receipts(CursorReader& reader, const Place& place);
  /// Where the pipe would have read before `merge` was added or taken away, given its tier now.
  /// Nodes that are down are left out.
  [[nodiscard]] std::vector<Place> former_places(Tier tier) const;
  [[nodiscard]] SenderReceipts::Recovery leaving_former_places(const CursorName& cursor) const;
  void sweep();
  void review(const Gather<>& opened);
  [[nodiscard]] std::set<Place> places() const;
  /// The copy of APM that this node reads for: 0 for a pipe that feeds none, and nothing while it
  /// is to read for none.
  [[nodiscard]] std::optional<uint32_t> own_apm_copy() const;
  /// The cursor that another copy of APM has in place of this node's.
  [[nodiscard]] CursorName for_copy(CursorName own, uint32_t copy) const;
  void open_for_other_copies(const std::string& node, const CursorName& own, CursorMode mode,
                             const Start& start) const;
  void release_abandoned_copies();

  const Actor& actor_;
  Source source_;
  Opener opener_;
  std::map<std::string, std::shared_ptr<SenderReceipts>> receipts_;  ///< By cursor.
  std::map<Place, Readers> readers_;
  std::optional<uint32_t> apm_copy_;
  bool stopping_ = false;
  Alarm releasing_{actor_, [this] { release_abandoned_copies(); }};
  Alarm sweeping_{actor_, [this] { sweep(); }};
};

}  // namespace weir
