#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weir::cli {

/// A command as its help tells of it. The man page and the completions are made of this.
struct Usage {
  struct Argument {
    std::string name;
    std::string value;  ///< Such as "FILE". Empty for a flag that takes none.
    std::string summary;
    bool required = false;
  };

  std::string name;
  std::string summary;
  std::vector<std::string> examples;
  std::vector<Argument> parameters;
  std::vector<Argument> options;
  std::vector<Usage> commands;
};

/// Every command, as `--help` knows it.
Usage describe_command_line();

inline constexpr std::string_view completion_command = "__complete";

using Words = std::vector<std::string>;

/// What the completion scripts call, with the words up to the one that is being typed. Prints what
/// could stand in its place; with nothing, shells offer files.
int print_completions(const Words& words);

}  // namespace weir::cli
