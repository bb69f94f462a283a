#pragma once

#include <functional>
#include <string>
#include <vector>

namespace weir::cli {

/// Given the line up to the cursor, returns what its last word could be.
using Completer = std::function<std::vector<std::string>(std::string_view line)>;

/// Reads lines from a terminal, with editing, completion and a history that is kept in a file,
/// until the input ends or `on_line` returns false. Ctrl-C drops the line that is being typed.
void edit_lines(const std::string& history_path, Completer completer,
                const std::function<bool(const std::string&)>& on_line);

}  // namespace weir::cli
