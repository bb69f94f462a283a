#include <fmt/core.h>

#include <map>

#include "config/schema.hpp"
#include "messages/base/text.hpp"
#include "nodes/cli/commands.hpp"
#include "nodes/cli/console.hpp"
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

Words values_of(const std::string& placeholder, const Typed& typed, const NodeCompleter& ask_node) {
  const std::map<std::string, Words> fixed{
      {"FIGURE", apm::sort_orders()},
      {"FORMAT", {"mermaid", "dot"}},
      {"LEVEL", {"trace", "debug", "info", "warn", "error", "fatal"}},
      {"ROLE,...", role_names()},
      {"SHELL", {"bash", "zsh", "fish"}},
      {"START", {"earliest", "latest"}},
      {"TIER", {"local", "merged", "mirror"}},
      {"TOOL", {"satellite"}}};
  if (fixed.contains(placeholder)) return fixed.at(placeholder);
  if (!contains(Words{"produce", "consume", "shell"}, typed.command->name)) return {};
  if (placeholder == "STREAM") return ask_node(typed.nodes, {"streams", ""});
  return placeholder == "COMMAND" ? ask_node(typed.nodes, {""}) : Words();
}

}  // namespace

Result<int> run_completions(const Flags& flags) {
  const char* script = flags.shell == "bash"  ? bash_script
                       : flags.shell == "zsh" ? zsh_script
                                              : fish_script;
  return print_or_complain(fmt::format(fmt::runtime(script), completion_command));
}

Words completions(const Usage& program, const Words& words, const NodeCompleter& ask_node) {
  if (words.empty()) return {};
  const Typed typed = follow(program, words);
  const Usage& command = *typed.command;
  Words candidates;
  if (typed.awaits_value != nullptr) {
    candidates = values_of(typed.awaits_value->value, typed, ask_node);
  } else if (words.back().starts_with('-')) {
    for (const Usage::Argument& option : command.options) candidates.push_back(option.name);
  } else if (typed.parameters < command.parameters.size()) {
    candidates = values_of(command.parameters[typed.parameters].name, typed, ask_node);
  } else {
    for (const Usage& inner : command.commands) candidates.push_back(inner.name);
  }
  std::erase_if(candidates, [&](const std::string& one) { return !one.starts_with(words.back()); });
  std::ranges::sort(candidates);
  candidates.erase(std::unique(candidates.begin(), candidates.end()), candidates.end());
  return candidates;
}

}  // namespace weir::cli
