// The part of Interpreter that takes commands to other nodes.

#include <fmt/core.h>

#include "messages/base/text.hpp"
#include "nodes/admin/interpreter.hpp"

namespace weir::admin {
namespace {

std::vector<std::string> words_of(const Command& command, const Arguments& arguments) {
  std::vector<std::string> words = split(command.name, ' ');
  words.insert(words.end(), arguments.words.begin(), arguments.words.end());
  for (const auto& [name, value] : arguments.options) {
    words.push_back("--" + name);
    if (!value.empty()) words.push_back(value);
  }
  return words;
}

}  // namespace

std::vector<std::string> Interpreter::all_nodes() const {
  std::vector<std::string> names{node_.identity.name};
  const auto topology = node_.mesh.topology.get();
  for (const Member* member : topology->nodes()) {
    if (member->name != node_.identity.name) names.push_back(member->name);
  }
  return names;
}

std::vector<Part> Interpreter::run_on(const std::vector<std::string>& nodes, const Command& command,
                                      const Arguments& arguments) const {
  const auto topology = node_.mesh.topology.get();
  const auto outcomes = await<Gather<Answer>::Outcomes>("a node", command.timeout, [&](auto done) {
    const Gather<Answer> all(std::move(done));
    Reply<Answer> own;
    for (const std::string& name : nodes) {
      const Member* member = topology->find(name);
      if (name == node_.identity.name) {
        own = all.reply();
      } else if (nodes.size() > 1 && member != nullptr && !member->is_up()) {
        all.reply()(fail(Code::unavailable,
                         fmt::format("it is {} since {}", name_of(member->state),
                                     format_timestamp(std::chrono::floor<std::chrono::seconds>(
                                         member->since)))));
      } else {
        node_.mesh.calls.call(name, run_call, {}, all.reply(), words_of(command, arguments));
      }
    }
    if (own) own(command.run(node_, arguments));
  });
  std::vector<Part> parts;
  for (size_t i = 0; i < nodes.size(); ++i)
    parts.push_back({nodes[i], outcomes ? (*outcomes)[i] : fail(outcomes.error())});
  return parts;
}

ActorLocation Interpreter::split_node(const std::string& written) const {
  const size_t colon = written.find(':');
  const std::string name = written.substr(0, colon);
  if (!contains(all_nodes(), name) || (colon == std::string::npos && node_.actor(written)))
    return {"", written};
  return {name, colon == std::string::npos ? "/" : written.substr(colon + 1)};
}

Result<ActorLocation> Interpreter::locate(const std::string& written) const {
  if (auto named = split_node(written); !named.node.empty()) return named;
  const auto own = node_.actor(written);
  if (own) return ActorLocation{node_.identity.name, written};
  std::vector<std::string> having;
  for (const Part& part : run_on(all_nodes(), *find({"actors"}).value(), {{written}})) {
    if (part.answer) having.push_back(part.node);
  }
  if (having.size() == 1) return ActorLocation{having.front(), written};
  if (having.empty()) return fail(own.error());
  return fail(Code::invalid, fmt::format("{} runs on {}; say which, as in {}:{}", quote(written),
                                         join(having, ", "), having.front(), printable(written)));
}

Result<Answer> Interpreter::run(const std::vector<std::string>& words,
                                const std::string& input) const {
  if (words.empty()) return help("");
  WEIR_LET(command, find(words));
  WEIR_LET(arguments, parse_arguments(*command, words));
  arguments.input = input;
  if (command->reach == Reach::mesh) return command->run(node_, arguments);

  std::string node = arguments.text("node");
  arguments.options.erase("node");
  if (node.empty() && !arguments.words.empty() &&
      command->parameters.front().find("PATH") != std::string::npos) {
    WEIR_LET(place, command->reach == Reach::actor ? locate(arguments.words[0])
                                                   : split_node(arguments.words[0]));
    node = place.node;
    arguments.words[0] = place.path;
  }
  const std::vector<std::string> all = all_nodes();
  if (!node.empty() && !contains(all, node)) {
    return fail(Code::not_found,
                fmt::format("there is no node {}; {}", quote(node), suggest(node, all)));
  }
  if (node.empty() && command->reach != Reach::everywhere) node = node_.identity.name;
  if (node.empty() && all.size() > 1 && command->has_local_offset != nullptr &&
      command->has_local_offset(node_, arguments)) {
    return fail(Code::invalid, "an offset belongs to one node's log; say which with --node");
  }
  std::vector<Part> parts = run_on(node.empty() ? all : std::vector{node}, *command, arguments);
  return command->merge == nullptr ? std::move(parts.front().answer)
                                   : command->merge(node_, std::move(parts));
}

Result<Answer> Interpreter::run_here(const std::vector<std::string>& words) const {
  WEIR_LET(command, find(words));
  WEIR_LET(arguments, parse_arguments(*command, words));
  return command->run(node_, arguments);
}

}  // namespace weir::admin
