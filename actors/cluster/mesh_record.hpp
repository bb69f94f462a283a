#pragma once

#include "messages/model/control/bus_state.hpp"
#include "messages/model/state.hpp"
#include "messages/protocols/calls.hpp"
#include "persistence/streams/journal.hpp"

namespace weir {

/// What a node keeps of its mesh on its own disk, so that it works on after a restart while the
/// broker is down.
struct MeshRecord {
  /// The topics that every node follows and keeps.
  static const std::vector<std::string>& topics();

  /// A node that has kept nothing gets a new id. Call it before the store's actor runs.
  static Result<MeshRecord> load(streams::Journal& journal, Random& random, Timestamp now);

  /// As `StateTable::membership` keeps it.
  [[nodiscard]] std::vector<StateEntry> entries() const;

  [[nodiscard]] BusState bus_state() const;

  std::string id;
  MeshIdentity mesh_identity;
  BusEvents events;
  BusEvents homes;
  std::map<std::string, BusEvents>
      topic_copies;  ///< Users' topics, on a node that may be promoted.
  std::vector<std::string> peers_with_tokens;
};

/// The snapshots of `MeshRecord::topics`.
BusEvents kept_events(const BusState& bus_state);

/// The snapshots of users' topics.
std::map<std::string, BusEvents> topic_copies_in(const BusState& bus_state);

inline auto fields(MeshRecord& it) {
  return std::tie(it.id, it.mesh_identity, it.events, it.homes, it.topic_copies,
                  it.peers_with_tokens);
}

}  // namespace weir
