#pragma once

#include <optional>

#include "messages/model/control/topology.hpp"

/// With `apm.copies`, the analyzers form that many teams. Each reads all of the input from cursors
/// of its own and so keeps a *copy* of APM, and a query takes one copy.
namespace weir::apm_copies {

inline constexpr uint32_t most = 3;

/// The `apm_since` of a copy that has been down for so long that no events are held for it.
inline constexpr Timestamp lapsed = Timestamp::max();

/// The first, for a node that has been given none.
inline uint32_t copy_of(const Member* node) {
  return node == nullptr ? 1 : std::max(node->apm_copy, 1U);
}

/// Whether its copy is certain. A node that has been drained may come back for another.
inline bool is_assigned(const Member* node) {
  return node != nullptr && node->apm_copy > 0 && !node->draining;
}

/// What that copy's cursors have at the end of their names.
std::string cursor_suffix(uint32_t copy);

/// The nodes that feed it.
std::vector<const Member*> analyzers_of(const Topology& topology, uint32_t copy);

/// Gives a new analyzer the copy that has the fewest.
void assign(const Topology& topology, Member& analyzer, Timestamp now);

/// Has copies that are founded from now on admit a gap beside this analyzer's. One that is founded
/// anew may find purged what its predecessor had read, however soon it comes. Returns whether that
/// changes the member.
bool end_founding(Member& analyzer);

/// Whether all of its analyzers have been down for long, while another copy has gone on.
bool is_overdue(const Topology& topology, uint32_t copy, Timestamp now);

/// Those whose cursors should hold no events, since nobody is expected to read them.
std::vector<uint32_t> abandoned(const Topology& topology);

/// The copies other than this node's that are expected to read the pipe's stream.
std::set<uint32_t> others_awaited(const Topology& topology, const std::string& self,
                                  const std::string& pipe);

/// A copy, as a query sees it.
struct Choice {
  uint32_t copy = 1;
  /// Set if it may lack events that the query asks for: those before this time.
  std::optional<Timestamp> lacks_until;
};

/// The copies in the order in which a query for events from `since` on should try them.
std::vector<Choice> choices(const Topology& topology, Timestamp since);

}  // namespace weir::apm_copies
