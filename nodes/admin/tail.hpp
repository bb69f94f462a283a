#pragma once

#include "nodes/admin/document.hpp"
#include "nodes/admin/node_access.hpp"

namespace weir::admin {

/// A look at the newest events of a stream. The node keeps nothing between two looks.
struct TailOrder {
  /// Takes "after", which is the last answer's "next", "limit" and "tier".
  static Result<TailOrder> parse(
      StreamName stream, const std::vector<std::pair<std::string, std::string>>& parameters);

  StreamName stream;
  std::optional<Tier> tier;
  std::optional<std::vector<Position>> after;
  uint64_t limit = 100;  ///< For each partition; what is older is skipped, and counted.
};

/// Blocks. The answer is in JSON only.
Result<Answer> read_tail(const NodeAccess& node, const TailOrder& order);

}  // namespace weir::admin
