#pragma once

#include <functional>
#include <map>

#include "messages/base/result.hpp"
#include "messages/base/units.hpp"
#include "messages/codecs/document.hpp"

namespace weir::admin {

/// A command's words, checked against its usage.
struct Arguments {
  std::vector<std::string> words;
  std::map<std::string, std::string> options;  ///< Without their dashes.
  std::string input;                           ///< What the client made of a FILE.

  /// Empty if it was not given.
  [[nodiscard]] std::string word(size_t index) const {
    return index < words.size() ? words[index] : "";
  }

  [[nodiscard]] std::string text(const std::string& option) const {
    const auto found = options.find(option);
    return found == options.end() ? "" : found->second;
  }

  [[nodiscard]] std::optional<uint64_t> number(const std::string& option) const {
    return parse_count(text(option));
  }
};

/// What one node said.
struct NodeAnswer {
  std::string node;
  Result<Answer> answer;
};

/// For tables: all nodes' rows, each with its node.
Result<Answer> merge_rows(std::vector<NodeAnswer> parts);
/// For changes that answer with one count: the sum.
Result<Answer> merge_counts(std::vector<NodeAnswer> parts);

/// Where a command runs, unless `--node` says.
enum class Scope : uint8_t {
  mesh,  ///< It is about the whole mesh, and takes no `--node`.
  this_node,
  actor,  ///< On the node that has the actor at its PATH.
  every_node,
};

struct Command {
  /// One word, or two as in "cursors seek".
  [[nodiscard]] std::vector<std::string> name() const;
  /// Such as "STREAM", "[PATH]" or "STREAM...". Completion goes by these names.
  [[nodiscard]] std::vector<std::string> parameters() const;
  /// What each option takes: "N" for "--limit", and "" for "--dry-run".
  [[nodiscard]] std::map<std::string, std::string> options() const;
  /// `words` start with the command's name.
  [[nodiscard]] Result<Arguments> parse(const std::vector<std::string>& words) const;

  /// The name, the parameters and the options, as in "drain [MEMBER] [--cluster CLUSTER]".
  std::string usage;
  std::string summary;
  std::function<Result<Answer>(const Arguments&)> run;
  Scope scope = Scope::mesh;
  /// Makes one answer of every node's. This node's is the first.
  std::function<Result<Answer>(std::vector<NodeAnswer>)> merge = merge_rows;
  /// Whether these arguments have an offset in a log that each node has one of.
  std::function<bool(const Arguments&)> has_local_offset;
  Duration timeout = 40s;  ///< For another node's answer. A reload takes less.
};

}  // namespace weir::admin
