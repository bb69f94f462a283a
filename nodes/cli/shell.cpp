#include <unistd.h>

#include <iostream>

#include "messages/base/text.hpp"
#include "nodes/cli/admin_session.hpp"
#include "nodes/cli/commands.hpp"
#include "nodes/cli/console.hpp"
#include "nodes/cli/line_editor.hpp"
#include "nodes/cli/places.hpp"

namespace weir::cli {
namespace {

bool is_exit(std::string_view line) { return line == "exit" || line == "quit"; }

/// Returns the exit code that the command deserves.
int run_line(AdminSession& session, std::string_view line, bool json) {
  if (trim(line).empty() || trim(line).starts_with('#')) return exit_done;
  const auto healthy = split_words(line).and_then(
      [&](std::vector<std::string> words) { return session.run(std::move(words), json); });
  if (!healthy) return report_failure(healthy.error());
  return *healthy ? exit_done : exit_failed;
}

void interact(AdminSession& session, bool json) {
  LineEditor editor(state_directory() + "/shell_history", [&](std::string_view line) {
    std::vector<std::string> words = split_words(line).value_or(std::vector<std::string>());
    if (line.empty() || line.ends_with(' ')) words.emplace_back();
    return session.complete(words);
  });
  std::ignore = print("Type help for the commands, Tab to complete, and Ctrl-D to leave.\n");
  for (auto line = editor.read(); line && !is_exit(*line); line = editor.read()) {
    run_line(session, *line, json);
  }
}

}  // namespace

int shell(const client::ConnectionOptions& connection, const std::vector<std::string>& commands,
          bool json) {
  AdminSession session(connection);
  if (const auto connected = session.connect(); !connected) {
    complain(connected.error().message);
    return exit_failed;
  }
  if (commands.empty() && ::isatty(STDIN_FILENO) != 0) {
    interact(session, json);
    return exit_done;
  }
  int worst = exit_done;
  for (const std::string& command : commands) {
    worst = std::max(worst, run_line(session, command, json));
  }
  for (std::string line;
       commands.empty() && std::getline(std::cin, line) && !is_exit(trim(line));) {
    worst = std::max(worst, run_line(session, line, json));
  }
  return worst;
}

}  // namespace weir::cli
