#include "nodes/admin/command_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "messages/base/lookup.hpp"
#include "messages/base/text.hpp"

namespace weir::admin {

CommandTable::CommandTable(std::vector<Command> commands, Values values)
    : commands_(std::move(commands)), values_(std::move(values)) {
  commands_.push_back(
      {"help [COMMAND] [ACTION]", "These lines, or those of one command",
       [this](const Arguments& arguments) { return help(join(arguments.words, " ")); }});
}

Error CommandTable::unknown_command(const std::string& typed) const {
  return {Code::invalid,
          fmt::format("unknown command {}; {}", quote(typed), suggest(typed, next_words({})))};
}

Result<const Command*> CommandTable::find(const std::vector<std::string>& words) const {
  if (words.empty()) return fail(Code::invalid, "no command is given");
  for (const Command& command : commands_) {
    const std::vector<std::string> name = command.name();
    if (name.size() <= words.size() && std::equal(name.begin(), name.end(), words.begin()))
      return &command;
    // "cursors" alone means "cursors list".
    if ((words.size() == 1 || words[1].starts_with("--")) && join(name, " ") == words[0] + " list")
      return &command;
  }
  const std::vector<std::string> actions = next_words({words[0]});
  if (!actions.empty()) {
    return fail(Code::invalid, "{} has no action {}; {}", words[0], quote(words.at(1)),
                suggest(words[1], actions));
  }
  return fail(unknown_command(words[0]));
}

Result<Answer> CommandTable::help(const std::string& topic) const {
  std::vector<Row> rows;
  for (const Command& command : commands_) {
    const std::string name = join(command.name(), " ");
    if (!topic.empty() && name != topic && !name.starts_with(topic + ' ')) continue;
    rows.emplace_back()
        .add("command", Fact::of(name))
        .show("COMMAND", "usage", Fact::of(command.usage))
        .show("WHAT IT DOES", "summary", Fact::of(command.summary));
  }
  if (rows.empty()) return fail(unknown_command(topic));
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

std::vector<std::string> CommandTable::next_words(const std::vector<std::string>& typed) const {
  std::set<std::string> next;
  for (const Command& command : commands_) {
    const std::vector<std::string> name = command.name();
    if (typed.size() < name.size() && std::equal(typed.begin(), typed.end(), name.begin())) {
      next.insert(name[typed.size()]);
    }
  }
  return {next.begin(), next.end()};
}

std::vector<std::string> CommandTable::complete(const std::vector<std::string>& words) const {
  if (words.empty()) return {};
  const std::vector<std::string> typed(words.begin(), words.end() - 1);
  std::vector<std::string> candidates = next_words(typed);
  if (const Command* command = candidates.empty() ? find(typed).value_or(nullptr) : nullptr) {
    const std::vector<std::string> parameters = command->parameters();
    const size_t index = typed.size() - command->name().size();
    if (words.back().starts_with('-')) {
      candidates = keys_of(command->options());
      candidates.emplace_back("--json");
    } else if (index < parameters.size()) {
      std::string_view parameter = parameters[index];
      if (parameter.starts_with('[')) parameter = parameter.substr(1, parameter.size() - 2);
      candidates = parameter == "COMMAND"  ? next_words({})
                   : parameter == "ACTION" ? next_words({typed.back()})
                                           : values_(parameter, typed.back());
    }
  }
  std::erase_if(candidates,
                [&](const std::string& candidate) { return !candidate.starts_with(words.back()); });
  return candidates;
}

}  // namespace weir::admin
