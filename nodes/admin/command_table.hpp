#pragma once

#include "nodes/admin/command.hpp"

namespace weir::admin {

/// Every command, and `help`. It finds the one that some words name, and completes words.
class CommandTable {
 public:
  /// What a parameter such as "STREAM" could be, given the word before it.
  using Values = std::function<std::vector<std::string>(std::string_view parameter,
                                                        const std::string& previous)>;

  CommandTable(std::vector<Command> commands, Values values);
  CommandTable(const CommandTable&) = delete;
  CommandTable& operator=(const CommandTable&) = delete;

  [[nodiscard]] Result<const Command*> find(const std::vector<std::string>& words) const;
  /// What could stand in place of the last word.
  [[nodiscard]] std::vector<std::string> complete(const std::vector<std::string>& words) const;

 private:
  [[nodiscard]] std::vector<std::string> next_words(const std::vector<std::string>& typed) const;
  [[nodiscard]] Error unknown_command(const std::string& typed) const;
  [[nodiscard]] Result<Answer> help(const std::string& topic) const;

  std::vector<Command> commands_;
  Values values_;
};

}  // namespace weir::admin
