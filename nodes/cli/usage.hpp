#pragma once

#include <functional>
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
/// Has one of `nodes`, or else the default one, complete a line of its shell.
using NodeCompleter = std::function<Words(const Words& nodes, const Words& line)>;

/// What could stand in place of the last word. With none, shells offer files.
Words completions(const Usage& program, const Words& words, const NodeCompleter& ask_node);

}  // namespace weir::cli
