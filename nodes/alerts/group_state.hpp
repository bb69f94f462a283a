#pragma once

#include "messages/protocols/calls.hpp"
#include "nodes/alerts/alert.hpp"

/// What is known of a group of rules. It is stored, and crosses links.
namespace weir::alerts {

struct RuleState {
  Alerts alerts;
  std::string link;  ///< To its query in the console.
  Timestamp evaluated_at;
  Duration took{};
  std::string error;
  bool is_partial = false;  ///< The error is that a part of the mesh was missing.
  /// The series that a recording rule has stored last. They stay on this node.
  std::shared_ptr<const std::vector<metrics::Labels>> recorded;
};

inline auto fields(RuleState& it) {
  return std::tie(it.alerts, it.link, it.evaluated_at, it.took, it.error, it.is_partial);
}

/// Events for `_alerts`. They are numbered, so that the stream takes them once.
struct UnsentEvents {
  Id producer;
  uint64_t first_sequence = 0;
  std::string payload;
};

inline auto fields(UnsentEvents& it) {
  return std::tie(it.producer, it.first_sequence, it.payload);
}

struct GroupState {
  /// Whether another node would miss anything without it.
  [[nodiscard]] bool matters() const;

  std::string name;
  std::string tenant;
  std::string evaluator;
  uint64_t term = 0;     ///< Grows each time that a node takes the group.
  Timestamp changed_at;  ///< Grows with each change, whatever the nodes' clocks do.
  Timestamp evaluated_at;
  Duration took{};
  std::map<std::string, RuleState> rules;  ///< By their ids.
  std::vector<UnsentEvents> unsent;
};

inline auto fields(GroupState& it) {
  return std::tie(it.name, it.tenant, it.evaluator, it.term, it.changed_at, it.evaluated_at,
                  it.took, it.rules, it.unsent);
}

/// What one node has of a group.
struct Copy {
  GroupState state;
  /// The node has evaluated the group itself, and no other has had the outcome from it since.
  bool is_unmerged = false;
  bool has_rules = false;
};

inline auto fields(Copy& it) { return std::tie(it.state, it.is_unmerged, it.has_rules); }

/// What `node` goes on from when it takes the group: the latest copy, with the alerts of nodes that
/// have evaluated it apart from each other. There must be at least one.
GroupState inherit(std::vector<Copy> copies, const std::string& node);

}  // namespace weir::alerts
