#pragma once

#include "nodes/admin/command.hpp"

namespace weir::admin {

/// Runs a command's words on one node alone.
inline constexpr Call<Answer(std::vector<std::string>)> run_call{"node.run"};

struct ActorLocation {
  std::string node;
  std::string path;  ///< On that node.
};

/// Finds the command that some words name, checks its arguments, and runs it on the nodes that it
/// concerns. It may block.
class Interpreter {
 public:
  explicit Interpreter(const NodeAccess& node);

  [[nodiscard]] Result<Answer> run(const std::vector<std::string>& words,
                                   const std::string& input) const;
  /// For another node that asks.
  [[nodiscard]] Result<Answer> run_here(const std::vector<std::string>& words) const;

  /// What could stand in place of the last word.
  [[nodiscard]] std::vector<std::string> complete(const std::vector<std::string>& words) const;

  /// The node that has the actor at a path, which may be written NODE:PATH, and the path there.
  [[nodiscard]] Result<ActorLocation> locate(const std::string& written) const;

 private:
  [[nodiscard]] Result<const Command*> find(const std::vector<std::string>& words) const;
  /// Reads NODE:PATH, NODE or PATH. For the last, the node is empty.
  [[nodiscard]] ActorLocation split_node(const std::string& written) const;
  [[nodiscard]] std::vector<Part> run_on(const std::vector<std::string>& nodes,
                                         const Command& command, const Arguments& arguments) const;
  [[nodiscard]] std::vector<std::string> all_nodes() const;
  [[nodiscard]] std::vector<std::string> next_words(const std::vector<std::string>& typed) const;
  [[nodiscard]] std::vector<std::string> values_of(std::string_view parameter,
                                                   const std::vector<std::string>& typed) const;
  [[nodiscard]] Result<Answer> help(const std::string& topic) const;

  const NodeAccess& node_;
  std::vector<Command> commands_;
};

}  // namespace weir::admin
