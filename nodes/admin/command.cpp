#include "nodes/admin/command.hpp"

#include "messages/base/text.hpp"

namespace weir::admin {

std::vector<std::string> Command::name() const {
  return split(trim(std::string_view(usage).substr(
                   0, usage.find_first_not_of("abcdefghijklmnopqrstuvwxyz- "))),
               ' ');
}

std::vector<std::string> Command::parameters() const {
  std::vector<std::string> words = split(usage.substr(0, usage.find(" [--")), ' ');
  words.erase(words.begin(), words.begin() + std::ssize(name()));
  return words;
}

std::map<std::string, std::string> Command::options() const {
  std::map<std::string, std::string> all;
  for (const std::string& part : split(usage, '[')) {
    const std::vector<std::string> words = split(part.substr(0, part.find(']')), ' ');
    if (part.starts_with("--")) all[words[0]] = words.size() > 1 ? words[1] : "";
  }
  return all;
}

Result<Arguments> Command::parse(const std::vector<std::string>& words) const {
  const auto refuse = [&](const std::string& why) {
    return fail(Code::invalid, "{}; usage: {}", why, usage);
  };
  std::map<std::string, std::string> known = options();
  if (scope != Scope::mesh) known["--node"] = "NODE";
  Arguments arguments;
  // "cursors" alone means "cursors list".
  const size_t first = name().size() > 1 && words.size() > 1 && words[1] == name()[1] ? 2 : 1;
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
  const std::vector<std::string> wanted = parameters();
  const size_t given = arguments.words.size();
  const bool takes_more = !wanted.empty() && wanted.back().find("...") != std::string::npos;
  if (given > wanted.size() && !takes_more) {
    return refuse("unexpected " + quote(arguments.words[wanted.size()]));
  }
  if (given < wanted.size() && !wanted[given].starts_with('[')) {
    return refuse(wanted[given] + " is missing");
  }
  return arguments;
}

}  // namespace weir::admin
