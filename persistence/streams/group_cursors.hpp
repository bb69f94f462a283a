#pragma once

#include "persistence/streams/cursors.hpp"
#include "persistence/streams/reader.hpp"

namespace weir::streams {

/// Moves consumer groups' cursors, and counts for the audit what they pass.
/// `messages/protocols/store.hpp` describes the operations.
class GroupCursors {
 public:
  GroupCursors(Journal& journal, const Catalog& catalog, Cursors& cursors, Reader& reader)
      : journal_(journal), catalog_(catalog), cursors_(cursors), reader_(reader) {}

  Result<> start(const CursorName& name, const std::vector<Position>& positions);
  Result<> commit(const CursorName& name, const std::vector<Position>& positions, Timestamp now);
  Result<Cursor> settle(const CursorName& name, const std::vector<OffsetRange>& stretches,
                        const std::optional<Cursor>& original, Timestamp now);

  Result<> count_consumed(Log& log, const std::string& group, Range range, Timestamp now);

 private:
  /// Takes a group's cursor from another copy if it has been reset there. Else the news of that
  /// reset, which travels more slowly, would undo the commits that came after it.
  Result<> follow_reset(const CursorName& name, Cursor theirs);

  Journal& journal_;
  const Catalog& catalog_;
  Cursors& cursors_;
  Reader& reader_;
};

}  // namespace weir::streams
