#pragma once

#include "actors/runtime/call_client.hpp"
#include "nodes/admin/command_table.hpp"

namespace weir::admin {

/// Runs a command's words on one node alone.
inline constexpr Call<Answer(std::vector<std::string>)> run_call{"node.run"};

struct ActorLocation {
  std::string node;
  std::string path;  ///< On that node.
};

/// Runs a command on the nodes that it concerns, and makes one answer of theirs. It blocks.
class CommandRouter {
 public:
  CommandRouter(const CommandTable& table, Directory& directory, CallClient calls,
                Watched<const Topology> topology)
      : table_(table),
        directory_(directory),
        calls_(std::move(calls)),
        topology_(std::move(topology)) {}

  [[nodiscard]] Result<Answer> run(const std::vector<std::string>& words,
                                   const std::string& input) const;
  /// For another node that asks.
  [[nodiscard]] Result<Answer> run_here(const std::vector<std::string>& words) const;
  /// The node that has the actor at a path, which may be written NODE:PATH, and the path there.
  [[nodiscard]] Result<ActorLocation> locate(const std::string& written) const;

 private:
  /// Reads NODE:PATH, NODE or PATH. For the last, the node is empty.
  [[nodiscard]] ActorLocation split_node(const std::string& written) const;
  [[nodiscard]] std::vector<NodeAnswer> run_on(const std::vector<std::string>& nodes,
                                               const Command& command,
                                               const Arguments& arguments) const;
  [[nodiscard]] std::vector<std::string> all_nodes() const;

  const CommandTable& table_;
  Directory& directory_;
  CallClient calls_;
  Watched<const Topology> topology_;
};

}  // namespace weir::admin
