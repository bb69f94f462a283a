#pragma once

#include "messages/model/state.hpp"
#include "persistence/streams/journal.hpp"

namespace weir {

/// What a node keeps for itself, by table and key. Its changes go through the streams' journal, so
/// they share its fsyncs and keep their order with the streams' own. Queries expect all before them
/// to be committed, and are answered also on a disk that cannot be written.
class StateStore {
 public:
  explicit StateStore(streams::Journal& journal) : journal_(journal) {}

  Result<std::optional<std::string>> get(StateTable table, const std::string& key);
  Result<std::vector<StateEntry>> list(StateTable table, const std::string& prefix);
  Result<> put(StateTable table, const std::vector<StateEntry>& entries);

  /// Data format 1 kept each table in the checkpoints of a stream without events. This moves them
  /// all, and removes those streams, in one write. Until that succeeds they are used where they
  /// are.
  Result<> migrate();

 private:
  streams::Journal& journal_;
};

}  // namespace weir
