#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace weir {

/// The kinds of state that a node keeps for itself. The numbers are stored.
enum class StateTable : uint8_t {
  membership = 1,  ///< The node's id, and what it knows of its mesh.
  shipments,       ///< What each spool has sent to which collector.
  sender_starts,   ///< When each sender that starts at `latest` first ran.
  receipts,        ///< What senders have had. Losing it loses no event, so it needs no sync.
};

struct StateEntry {
  std::string key;
  std::optional<std::string> value;  ///< Absent to remove the key.

  bool operator==(const StateEntry&) const = default;
};

}  // namespace weir
