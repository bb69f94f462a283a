#pragma once

#include <vector>

#include "actors/runtime/credit.hpp"
#include "messages/model/stream.hpp"

namespace weir {

/// As much of a read as there is memory for, with a grant for each entry.
struct ChargedChunk {
  Chunk chunk;
  std::vector<Credit::Grant> grants;
  bool refused = false;  ///< There were entries, and none had room.
  bool cut = false;      ///< Its one entry is a piece of a stored batch, and not the last.
};

/// Call it where the read is answered: hundreds of readers may have asked for the same free bytes.
///
/// A reader that holds nothing gets a batch even if `pool` is used up, so that stalled readers stop
/// no other. Once that has doubled the pool's use, one that `may_cut` gets only a small piece.
ChargedChunk charge(Chunk chunk, const Credit& window, const Credit& pool, bool may_cut);

}  // namespace weir
