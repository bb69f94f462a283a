#pragma once

#include "persistence/streams/cursors.hpp"

namespace weir::streams {

/// Keeps merged streams and their mirrors. `protocol::Replicas` describes the operations.
class Replicas {
 public:
  Replicas(Journal& journal, Retention& retention, Appender& appender, Cursors& cursors,
           Random& random)
      : journal_(journal),
        retention_(retention),
        appender_(appender),
        cursors_(cursors),
        random_(random) {}

  Result<StreamState> state(const StreamName& stream);

  Result<StreamState> become_primary(const StreamName& merged, uint64_t epoch,
                                     const std::vector<std::string>& mirrors, bool guarded = false);
  Result<StreamState> become_mirror(const StreamName& mirror,
                                    const std::optional<StreamState>& primary, Timestamp now);
  Result<StreamState> sync_mirror(const CursorName& name, const StreamState& mirror, Timestamp now);
  Result<> replicate(const StreamName& mirror, const Chunk& chunk, Timestamp now,
                     bool guarded = false);
  /// Returns whether readers now get more.
  bool follow_commit_mark(const StreamName& mirror, const Position& synced, uint64_t mark);
  Result<> truncate_mirror(const StreamName& mirror, uint64_t offset, Timestamp now);
  Result<> discard_mirror(const StreamName& mirror);

  /// Whether `replicate` would only add batches in the epoch that the mirror is in.
  [[nodiscard]] bool only_appends(const StreamName& mirror, const Chunk& chunk) const;

  /// Takes the later of each cursor; and the checkpoints and dedup records, if it has all the
  /// events that they cover.
  Result<> merge_state(const StreamName& stream, const StreamState& theirs, Timestamp now);

 private:
  Result<> follow_mirror(const CursorName& name, const StreamState& mirror, Timestamp now);

  Journal& journal_;
  Retention& retention_;
  Appender& appender_;
  Cursors& cursors_;
  Random& random_;
};

}  // namespace weir::streams
