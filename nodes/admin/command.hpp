#pragma once

#include <functional>
#include <map>

#include "nodes/admin/document.hpp"
#include "nodes/admin/node_access.hpp"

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
struct Part {
  std::string node;
  Result<Answer> answer;
};

/// Makes one answer of all nodes' answers. This node's is the first.
using Merger = Result<Answer> (*)(const NodeAccess& node, std::vector<Part> parts);

/// Where a command runs, unless `--node` says.
enum class Reach : uint8_t {
  mesh,  ///< It is about the whole mesh, and takes no `--node`.
  here,
  actor,  ///< On the node that has the actor at its PATH.
  everywhere,
};

struct Command {
  std::string name;  ///< One word, or two as in "cursors seek".
  /// Such as "STREAM", "[PATH]" or "STREAM...". Completion goes by these names.
  std::vector<std::string> parameters;
  std::vector<std::string> options;  ///< Such as "--limit N", "--site SITE" or "--dry-run".
  std::string summary;
  std::function<Result<Answer>(const NodeAccess&, const Arguments&)> run;
  Reach reach = Reach::mesh;
  Merger merge = nullptr;
  /// Whether these arguments have an offset in a log that each node has one of.
  bool (*has_local_offset)(const NodeAccess&, const Arguments&) = nullptr;
  Duration timeout = 40s;  ///< For another node's answer. A reload takes less.
};

std::string usage_of(const Command& command);
/// `words` start with the command's name.
Result<Arguments> parse_arguments(const Command& command, const std::vector<std::string>& words);

std::vector<Command> actor_commands();
std::vector<Command> stream_commands();
std::vector<Command> dead_letter_commands();
std::vector<Command> node_commands();
std::vector<Command> mesh_commands();
std::vector<Command> topic_commands();
std::vector<Command> tenant_commands();
std::vector<Command> transport_commands();
std::vector<Command> flow_commands();
Command audit_command();
Command backup_command();

/// For tables: all nodes' rows, each with its node.
Result<Answer> merge_rows(const NodeAccess& node, std::vector<Part> parts);
/// For changes that answer with one count: the sum.
Result<Answer> merge_counts(const NodeAccess& node, std::vector<Part> parts);

/// How long ago that was; null for no time.
inline Fact age_of(const NodeAccess& node, std::optional<Timestamp> time) {
  return Fact::seconds(time ? std::optional(node.runtime.wall() - *time) : std::nullopt);
}

/// A tenant's settings, without its tokens' digests.
Row describe_tenant(const Tenants& tenants, const std::string& name);

}  // namespace weir::admin
