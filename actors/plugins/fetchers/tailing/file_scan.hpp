#pragma once

#include "actors/plugins/fetchers/tailing/file_tracker.hpp"

namespace weir {

struct ScanOutcome {
  std::optional<Error> problem;  ///< What keeps a file from being read, if anything does.
  std::string loss;              ///< The last file of which lines may be lost, and how; or empty.
  Duration effort{};
};

/// Works out which content is in which file, through rotations that the node saw and those that it
/// slept through. Both are the same problem: some content is no longer where it was.
ScanOutcome scan_files(FileTracker& tracker, Timestamp now);

}  // namespace weir
