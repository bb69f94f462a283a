#include <fmt/core.h>

#include "messages/base/text.hpp"
#include "nodes/admin/command.hpp"

namespace weir::admin {

std::string usage_of(const Command& command) {
  std::vector<std::string> parts{command.name};
  parts.insert(parts.end(), command.parameters.begin(), command.parameters.end());
  for (const std::string& option : command.options) parts.push_back('[' + option + ']');
  return join(parts, " ");
}

Result<Arguments> parse_arguments(const Command& command, const std::vector<std::string>& words) {
  const auto refuse = [&](const std::string& why) {
    return fail(Code::invalid, fmt::format("{}; usage: {}", why, usage_of(command)));
  };
  std::map<std::string, std::string> known;  // What each option takes.
  if (command.reach != Reach::mesh) known["--node"] = "NODE";
  for (const std::string& option : command.options)
    known[split(option, ' ').front()] =
        option.find(' ') == std::string::npos ? "" : split(option, ' ').back();

  Arguments arguments;
  const std::vector<std::string> name = split(command.name, ' ');
  // "cursors" alone means "cursors list".
  const size_t first = name.size() > 1 && words.size() > 1 && words[1] == name[1] ? 2 : 1;
  for (size_t i = first; i < words.size(); ++i) {
    if (!words[i].starts_with("--")) {
      arguments.words.push_back(words[i]);
      continue;
    }
    const auto option = known.find(words[i]);
    if (option == known.end()) return refuse("unknown option " + quote(words[i]));
    std::string& value = arguments.options[words[i].substr(2)];
    if (option->second.empty()) continue;
    value = ++i < words.size() ? words[i] : "";
    if (option->second == "N" && !parse_count(value))
      return refuse(option->first + " needs a number");
    if (value.empty() || value.starts_with("--")) return refuse(option->first + " needs a value");
  }
  const size_t given = arguments.words.size();
  const bool takes_more =
      !command.parameters.empty() && command.parameters.back().find("...") != std::string::npos;
  if (given > command.parameters.size() && !takes_more) {
    return refuse("unexpected " + quote(arguments.words[command.parameters.size()]));
  }
  if (given < command.parameters.size() && !command.parameters[given].starts_with('[')) {
    return refuse(command.parameters[given] + " is missing");
  }
  return arguments;
}

}  // namespace weir::admin
