#include "nodes/admin/interpreter.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "messages/base/text.hpp"

namespace weir::admin {

Interpreter::Interpreter(const NodeAccess& node) : node_(node) {
  for (const auto& group : std::vector<std::vector<Command>>{node_commands(),
                                                             actor_commands(),
                                                             stream_commands(),
                                                             dead_letter_commands(),
                                                             mesh_commands(),
                                                             topic_commands(),
                                                             tenant_commands(),
                                                             transport_commands(),
                                                             flow_commands(),
                                                             {audit_command(), backup_command()}}) {
    commands_.insert(commands_.end(), group.begin(), group.end());
  }
  commands_.push_back({"help",
                       {"[COMMAND]", "[ACTION]"},
                       {},
                       "These lines, or those of one command",
                       [this](const NodeAccess&, const Arguments& arguments) {
                         return help(join(arguments.words, " "));
                       }});
}

Result<const Command*> Interpreter::find(const std::vector<std::string>& words) const {
  if (words.empty()) return fail(Code::invalid, "no command is given");
  for (const Command& command : commands_) {
    const std::vector<std::string> name = split(command.name, ' ');
    if (name.size() <= words.size() && std::equal(name.begin(), name.end(), words.begin()))
      return &command;
    // "cursors" alone means "cursors list".
    if ((words.size() == 1 || words[1].starts_with("--")) && command.name == words[0] + " list")
      return &command;
  }
  const std::vector<std::string> actions = next_words({words[0]});
  if (!actions.empty()) {
    return fail(Code::invalid, fmt::format("{} has no action {}; {}", words[0], quote(words.at(1)),
                                           suggest(words[1], actions)));
  }
  return fail(Code::invalid, fmt::format("unknown command {}; {}", quote(words[0]),
                                         suggest(words[0], next_words({}))));
}

Result<Answer> Interpreter::help(const std::string& topic) const {
  std::vector<Row> rows;
  for (const Command& command : commands_) {
    if (!topic.empty() && command.name != topic && !command.name.starts_with(topic + ' ')) continue;
    rows.emplace_back()
        .add("command", Fact::of(command.name))
        .show("COMMAND", "usage", Fact::of(usage_of(command)))
        .show("WHAT IT DOES", "summary", Fact::of(command.summary));
  }
  if (rows.empty()) {
    return fail(Code::invalid, fmt::format("unknown command {}; {}", quote(topic),
                                           suggest(topic, next_words({}))));
  }
  Answer answer = table(rows, "");
  if (answer.text.find("SENDER") != std::string::npos) {
    answer.text += "\nSENDER is PIPE/SENDER, or a PIPE for all of its senders.";
  }
  if (topic.empty()) {
    answer.text +=
        "\nCommands cover the whole mesh. --node NODE keeps one to a node, as does NODE:PATH.";
  }
  answer.text += "\nAdd --json to any command for JSON.\n";
  return answer;
}

std::vector<std::string> Interpreter::next_words(const std::vector<std::string>& typed) const {
  std::set<std::string> next;
  for (const Command& command : commands_) {
    const std::vector<std::string> name = split(command.name, ' ');
    if (typed.size() < name.size() && std::equal(typed.begin(), typed.end(), name.begin())) {
      next.insert(name[typed.size()]);
    }
  }
  return {next.begin(), next.end()};
}

std::vector<std::string> Interpreter::values_of(std::string_view parameter,
                                                const std::vector<std::string>& typed) const {
  if (parameter.starts_with('[')) parameter = parameter.substr(1, parameter.size() - 2);
  if (parameter == "COMMAND") return next_words({});
  if (parameter == "ACTION") return next_words({typed.back()});
  if (parameter == "TARGET") return {"earliest", "latest"};
  std::vector<std::string> values;
  if (parameter == "MEMBER") {
    for (const auto& [name, member] : Topology(*node_.mesh.topology.get()).members)
      values.push_back(name);
    return values;
  }
  if (parameter == "TENANT") {
    for (const auto& [name, tenant] : Tenants(*node_.mesh.tenants.get())) values.push_back(name);
    return values;
  }
  if (parameter == "TOPIC" || parameter == "PATTERN...")
    return node_.mesh.bus_state.get()->topics();
  if (parameter == "PATH") {
    for (const auto& cell : node_.runtime.directory().below("/")) values.push_back(cell->path());
    return values;
  }
  if (!contains(std::array{"STREAM", "SENDER", "CURSOR", "GROUP"}, parameter)) return values;
  const StoreView view = node_.streams().value_or(StoreView());
  if (parameter == "STREAM") {
    for (const StreamView& stream : view.streams) values.push_back(stream.name.text());
    return values;
  }
  for (const Ledger& ledger : parameter == "SENDER" ? sender_ledgers(view) : ledgers_of(view)) {
    if (parameter == "SENDER" || ledger.stream == typed.back()) values.push_back(ledger.cursor);
  }
  return values;
}

std::vector<std::string> Interpreter::complete(const std::vector<std::string>& words) const {
  if (words.empty()) return {};
  const std::vector<std::string> typed(words.begin(), words.end() - 1);
  std::vector<std::string> candidates = next_words(typed);
  if (const Command* command = candidates.empty() ? find(typed).value_or(nullptr) : nullptr) {
    const size_t index = typed.size() - split(command->name, ' ').size();
    if (words.back().starts_with('-')) {
      for (const std::string& option : command->options)
        candidates.push_back(split(option, ' ').front());
      candidates.emplace_back("--json");
    } else if (index < command->parameters.size()) {
      candidates = values_of(command->parameters[index], typed);
    }
  }
  std::erase_if(candidates,
                [&](const std::string& candidate) { return !candidate.starts_with(words.back()); });
  return candidates;
}

}  // namespace weir::admin
