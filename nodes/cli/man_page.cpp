#include <fmt/core.h>

#include "nodes/cli/commands.hpp"
#include "nodes/cli/terminal.hpp"
#include "nodes/cli/usage.hpp"

namespace weir::cli {
namespace {

constexpr const char* closing_sections = R"(.SH ENVIRONMENT
.TP
.B WEIR_NODE
The nodes that clients connect to, unless \-\-node is given.
.TP
.B WEIR_TOKEN
Their token, unless \-\-token\-file is given.
.TP
.B WEIR_CA
The authorities that they trust, unless \-\-ca is given.
.TP
.B NO_COLOR
Turns colour off on a terminal.
.SH FILES
.TP
.I /etc/weir/weir.yaml
The service's config.
.TP
.I /etc/default/weir
The service's further flags and variables.
.TP
.I /var/lib/weir/data
The service's data directory.
.TP
.I /usr/share/doc/weir
The manual.
.SH EXIT STATUS
0 for done, 1 for failed or degraded, and 2 for wrong usage or config.
)";

std::string roff(std::string_view text) {
  std::string out = text.starts_with('.') ? "\\&" : "";
  for (const char c : text)
    out += c == '-' ? "\\-" : c == '\\' ? "\\e" : c == '\'' ? "\\(aq" : std::string(1, c);
  return out;
}

std::string sections_of(const Usage& command, const std::string& path) {
  std::string out;
  for (const Usage& inner : command.commands) out += sections_of(inner, path + ' ' + inner.name);
  if (!out.empty()) return out;
  out = ".SS " + roff(path);
  for (const Usage::Argument& parameter : command.parameters)
    out += parameter.required ? ' ' + parameter.name : " [" + parameter.name + ']';
  out += fmt::format("\n{}.\n", roff(command.summary));
  for (const Usage::Argument& parameter : command.parameters)
    out += fmt::format(".TP\n.I {}\n{}\n", parameter.name, roff(parameter.summary));
  for (const Usage::Argument& option : command.options) {
    if (option.name == "--help") continue;
    out += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", roff(option.name), roff(option.value),
                       roff(option.summary));
  }
  out += ".PP\n.EX\n";
  for (const std::string& example : command.examples) out += roff(example) + '\n';
  return out + ".EE\n";
}

}  // namespace

Result<int> run_man(const Flags& /*flags*/) {
  const Usage program = describe_command_line();
  return print_or_complain(fmt::format(
      ".TH WEIR 1 \"\" \"Weir {}\"\n.nh\n.ad l\n.SH NAME\nweir \\- a telemetry mesh that accounts "
      "for every event\n.SH SYNOPSIS\n.B weir\n.I COMMAND\n.RI [ OPTION ...]\n.SH DESCRIPTION\n{}\n"
      ".SH COMMANDS\n{}{}",
      WEIR_VERSION, roff(program.summary), sections_of(program, program.name), closing_sections));
}

}  // namespace weir::cli
