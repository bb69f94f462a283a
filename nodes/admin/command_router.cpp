#include "nodes/admin/command_router.hpp"

#include "actors/runtime/await.hpp"
#include "messages/base/lookup.hpp"
#include "nodes/admin/names.hpp"

namespace weir::admin {
namespace {

std::vector<std::string> words_of(const Command& command, const Arguments& arguments) {
  std::vector<std::string> words = command.name();
  words.insert(words.end(), arguments.words.begin(), arguments.words.end());
  for (const auto& [name, value] : arguments.options) {
    words.push_back("--" + name);
    if (!value.empty()) words.push_back(value);
  }
  return words;
}

}  // namespace

std::vector<std::string> CommandRouter::all_nodes() const {
  std::vector<std::string> names{calls_.self()};
  const auto topology = topology_.get();
  for (const Member* member : topology->nodes()) {
    if (member->name != calls_.self()) names.push_back(member->name);
  }
  return names;
}

std::vector<NodeAnswer> CommandRouter::run_on(const std::vector<std::string>& nodes,
                                              const Command& command,
                                              const Arguments& arguments) const {
  const auto topology = topology_.get();
  const auto outcomes = await<Gather<Answer>::Outcomes>("a node", command.timeout, [&](auto done) {
    const Gather<Answer> all(std::move(done));
    Reply<Answer> own;
    for (const std::string& name : nodes) {
      const Member* member = topology->find(name);
      if (name == calls_.self()) {
        own = all.reply();
      } else if (nodes.size() > 1 && member != nullptr && !member->is_up()) {
        all.reply()(
            fail(Code::unavailable, "it is {} since {}", name_of(member->state),
                 format_timestamp(std::chrono::floor<std::chrono::seconds>(member->since))));
      } else {
        calls_.call(name, run_call, {}, all.reply(), words_of(command, arguments));
      }
    }
    if (own) own(command.run(arguments));
  });
  std::vector<NodeAnswer> parts;
  for (size_t i = 0; i < nodes.size(); ++i)
    parts.push_back({nodes[i], outcomes ? (*outcomes)[i] : fail(outcomes.error())});
  return parts;
}

ActorLocation CommandRouter::split_node(const std::string& written) const {
  const size_t colon = written.find(':');
  const std::string name = written.substr(0, colon);
  if (!contains(all_nodes(), name) ||
      (colon == std::string::npos && find_actor(directory_, written)))
    return {"", written};
  return {name, colon == std::string::npos ? "/" : written.substr(colon + 1)};
}

Result<ActorLocation> CommandRouter::locate(const std::string& written) const {
  if (auto named = split_node(written); !named.node.empty()) return named;
  const auto own = find_actor(directory_, written);
  if (own) return ActorLocation{calls_.self(), written};
  std::vector<std::string> having;
  for (const NodeAnswer& part :
       run_on(all_nodes(), *table_.find({"actors"}).value(), {{written}})) {
    if (part.answer) having.push_back(part.node);
  }
  if (having.size() == 1) return ActorLocation{having.front(), written};
  if (having.empty()) return fail(own.error());
  return fail(Code::invalid, "{} runs on {}; say which, as in {}:{}", quote(written),
              join(having, ", "), having.front(), printable(written));
}

Result<Answer> CommandRouter::run(const std::vector<std::string>& words,
                                  const std::string& input) const {
  if (words.empty()) return run({"help"}, "");
  WEIR_LET(command, table_.find(words));
  WEIR_LET(arguments, command->parse(words));
  arguments.input = input;
  if (command->scope == Scope::mesh) return command->run(arguments);

  std::string node = arguments.text("node");
  arguments.options.erase("node");
  if (node.empty() && !arguments.words.empty() &&
      command->parameters().front().find("PATH") != std::string::npos) {
    WEIR_LET(place, command->scope == Scope::actor ? locate(arguments.words[0])
                                                   : split_node(arguments.words[0]));
    node = place.node;
    arguments.words[0] = place.path;
  }
  const std::vector<std::string> all = all_nodes();
  if (!node.empty() && !contains(all, node)) return fail(no_such("node", node, all));
  if (node.empty() && command->scope != Scope::every_node) node = calls_.self();
  if (node.empty() && all.size() > 1 && command->has_local_offset &&
      command->has_local_offset(arguments)) {
    return fail(Code::invalid, "an offset belongs to one node's log; say which with --node");
  }
  std::vector<NodeAnswer> parts =
      run_on(node.empty() ? all : std::vector{node}, *command, arguments);
  return command->scope == Scope::every_node ? command->merge(std::move(parts))
                                             : std::move(parts.front().answer);
}

Result<Answer> CommandRouter::run_here(const std::vector<std::string>& words) const {
  WEIR_LET(command, table_.find(words));
  WEIR_LET(arguments, command->parse(words));
  return command->run(arguments);
}

}  // namespace weir::admin
