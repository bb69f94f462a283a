#pragma once

#include "persistence/streams/appender.hpp"

namespace weir::streams {

/// Creates and moves the cursors of all streams. `messages/protocols/store.hpp` describes the
/// operations.
class Cursors {
 public:
  Cursors(Journal& journal, Catalog& catalog, Appender& appender, Random& random)
      : journal_(journal), catalog_(catalog), appender_(appender), random_(random) {}

  [[nodiscard]] CursorSet find(const CursorName& name) const;

  Result<> open(const CursorName& name, CursorMode mode, const Start& start = {});
  Result<> advance(const Advance& request, Timestamp now);
  /// Moves another node's cursor, and creates it if need be.
  Result<> place(const CursorName& name, CursorMode mode, const std::vector<Position>& positions);
  Result<uint64_t> rewind(const CursorName& name, const Position& to);
  Result<uint64_t> rewind_to(const CursorName& name, const std::string& other);
  Result<uint64_t> edit(const CursorName& name, const CursorEdit& change);

 private:
  /// The log of that partition if it has the cursor, else null.
  [[nodiscard]] Log* log_with(const CursorName& name, uint32_t partition) const;
  [[nodiscard]] Error no_such_cursor(const CursorName& name) const;

  Journal& journal_;
  Catalog& catalog_;
  Appender& appender_;
  Random& random_;
};

/// Fails if a cursor of this name would be one group too many.
Result<> check_group_count(const Log& log, const std::string& name);

}  // namespace weir::streams
