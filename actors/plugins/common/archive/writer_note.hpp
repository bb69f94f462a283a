#pragma once

#include <map>

#include "actors/plugins/common/archive/minutes.hpp"

namespace weir::archive {

/// What a writer keeps in the archive, for itself after a crash and for other writers.
/// `docs/internals/formats.md` has the layout.
struct WriterNote {
  /// The events of one source that are archived are those numbered below `end`.
  struct Mark {
    uint64_t end = 0;
    Timestamp written;
  };
  using Marks = std::map<std::string, Mark>;

  Timestamp written;
  Minute minute;  ///< The writer adds nothing to an earlier one.
  Marks marks;
  std::string file;  ///< The name of what it is about to add to that minute, if anything.
  Marks added;       ///< They hold once that file exists.

  static Result<WriterNote> parse(std::string_view text);
  [[nodiscard]] std::string text() const;

  /// Keeps the higher of each mark, and only as many as are of use.
  void raise(const Marks& others);
};

}  // namespace weir::archive
