#include <fmt/core.h>

#include <map>
#include <set>

#include "config/schema.hpp"
#include "messages/base/text.hpp"
#include "nodes/cli/admin_session.hpp"
#include "nodes/cli/commands.hpp"
#include "nodes/cli/terminal.hpp"
#include "nodes/cli/usage.hpp"
#include "nodes/query/apm/request.hpp"

namespace weir::cli {
namespace {

constexpr const char* bash_script = R"(_weir() {{
  local words
  # COMP_WORDS is also split at colons, which addresses have.
  read -ra words <<<"${{COMP_LINE:0:COMP_POINT}}"
  [[ ${{COMP_LINE:COMP_POINT-1:1}} == ' ' ]] && words+=('')
  mapfile -t COMPREPLY < <("$1" {} "${{words[@]:1}}" 2>/dev/null)
}}
complete -o default -F _weir weir
)";

constexpr const char* zsh_script = R"zsh(#compdef weir
_weir() {{
  local -a found
  found=(${{(f)"$($words[1] {} "${{(@)words[2,CURRENT]}}" 2>/dev/null)"}})
  if (($#found)); then compadd -- $found; else _files; fi
}}
if [[ $funcstack[1] == _weir ]]; then _weir "$@"; else compdef _weir weir; fi
)zsh";

constexpr const char* fish_script = R"(function __weir_complete
    set -l words (commandline -opc)
    set -l last (commandline -ct)
    set -l found ($words[1] {} $words[2..-1] "$last" 2>/dev/null)
    if set -q found[1]
        printf '%s\n' $found
    else
        __fish_complete_path "$last"
    end
end
complete -c weir -f -a '(__weir_complete)'
)";

/// How far the words before the last have come.
struct Typed {
  const Usage* command = nullptr;
  const Usage::Argument* awaits_value = nullptr;
  size_t parameters = 0;
  Words nodes;
};

Typed follow(const Usage& program, const Words& words) {
  Typed typed{&program};
  for (size_t i = 0; i + 1 < words.size(); ++i) {
    const std::string word = words[i] == "-c" ? "--command" : words[i];
    const Usage& command = *typed.command;
    const auto option = std::ranges::find(command.options, word, &Usage::Argument::name);
    const auto inner = std::ranges::find(command.commands, word, &Usage::name);
    if (const Usage::Argument* valued = std::exchange(typed.awaits_value, nullptr)) {
      if (valued->name == "--node") typed.nodes = split(word, ',');
    } else if (option != command.options.end()) {
      if (!option->value.empty()) typed.awaits_value = &*option;
    } else if (inner != command.commands.end()) {
      typed.command = &*inner;
    } else {
      ++typed.parameters;
    }
  }
  return typed;
}

Words values_of(const std::string& placeholder, const Typed& typed) {
  const std::map<std::string, Words> fixed{
      {"FIGURE", apm::sort_orders()},
      {"FORMAT", {"mermaid", "dot"}},
      {"LEVEL", {"trace", "debug", "info", "warn", "error", "fatal"}},
      {"ROLE,...", role_names()},
      {"SHELL", {"bash", "zsh", "fish"}},
      {"START", {"earliest", "latest"}},
      {"TIER", {"local", "merged", "mirror"}},
      {"TOOL", {"fluent-bit", "prometheus", "satellite"}}};
  if (fixed.contains(placeholder)) return fixed.at(placeholder);
  if (!contains(Words{"produce", "consume", "shell"}, typed.command->name)) return {};
  if (placeholder != "STREAM" && placeholder != "COMMAND") return {};
  const auto connection = connection_of({.connection = {typed.nodes}}, 1s);
  const Words line = placeholder == "STREAM" ? Words{"streams", ""} : Words{""};
  return connection ? AdminSession(*connection).complete(line) : Words();
}

}  // namespace

Result<int> run_completions(const Flags& flags) {
  const char* script = flags.shell == "bash"  ? bash_script
                       : flags.shell == "zsh" ? zsh_script
                                              : fish_script;
  return print_or_complain(fmt::format(fmt::runtime(script), completion_command));
}

int print_completions(const Words& words) {
  if (words.empty()) return exit_done;
  const Usage program = describe_command_line();
  const Typed typed = follow(program, words);
  const Usage& command = *typed.command;
  Words candidates;
  if (typed.awaits_value != nullptr) {
    candidates = values_of(typed.awaits_value->value, typed);
  } else if (words.back().starts_with('-')) {
    for (const Usage::Argument& option : command.options) candidates.push_back(option.name);
  } else if (typed.parameters < command.parameters.size()) {
    candidates = values_of(command.parameters[typed.parameters].name, typed);
  } else {
    for (const Usage& inner : command.commands) candidates.push_back(inner.name);
  }
  std::string out;
  for (const std::string& one : std::set(candidates.begin(), candidates.end())) {
    if (one.starts_with(words.back())) out += one + '\n';
  }
  return print_or_complain(out);
}

}  // namespace weir::cli
