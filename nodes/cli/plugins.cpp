#include <fmt/core.h>

#include "config/schema.hpp"
#include "messages/base/text.hpp"
#include "nodes/assembly/plugin_table.hpp"
#include "nodes/cli/commands.hpp"
#include "nodes/cli/terminal.hpp"

namespace weir::cli {
namespace {

constexpr std::string_view table_head = "| Key | Value | Default | Meaning |\n|---|---|---|---|\n";

std::string value_of(const Option& option) {
  constexpr auto names = std::to_array<std::string_view>(
      {"text", "name", "", "HOST:PORT", "number", "size", "duration", "", ""});
  std::string value(option.type == Option::Type::plugin
                        ? name_of(option.role)
                        : names.at(static_cast<size_t>(option.type)));
  if (option.type == Option::Type::choice) value = '`' + join(option.choices, "`, `") + '`';
  if (option.arity == Option::Arity::one) return value;
  return (option.arity == Option::Arity::list ? "list of " : "map of ") + value;
}

std::string rows_of(const std::vector<Option>& options, const std::string& prefix) {
  std::string rows;
  for (const Option& option : options) {
    const std::string key = prefix + option.name;
    if (option.type != Option::Type::section) {
      const bool shown = option.fallback && *option.fallback != "[]" && *option.fallback != "{}";
      const std::string fallback = option.required ? "required"
                                   : shown         ? '`' + *option.fallback + '`'
                                                   : "";
      rows +=
          fmt::format("| `{}` | {} | {} | {} |\n", key, value_of(option), fallback, option.summary);
    }
    rows += rows_of(option.fields, key + (option.arity == Option::Arity::map    ? ".NAME."
                                          : option.arity == Option::Arity::list ? "[]."
                                                                                : "."));
  }
  return rows;
}

}  // namespace

/// Prints the reference of the config and its plugins, as Markdown.
Result<int> run_plugins(const Flags& /*flags*/) {
  std::string out =
      "# Reference\n\nEvery config key and plugin, as `weir plugins` prints them.\n\n## Keys\n\n";
  out.append(table_head).append(rows_of(config_schema().fields, ""));
  std::optional<PluginRole> role;
  for (const PluginInfo& plugin : catalog_of(builtin_plugins())) {
    if (std::exchange(role, plugin.role) != plugin.role) {
      const std::string_view name = name_of(plugin.role);
      out += fmt::format("\n## {}{}s\n", static_cast<char>(name[0] - 'a' + 'A'), name.substr(1));
    }
    out += fmt::format("\n### `{}` {}\n\n{}\n", plugin.name, name_of(plugin.role), plugin.summary);
    if (!plugin.options.empty()) {
      out.append("\n").append(table_head).append(rows_of(plugin.options, ""));
    }
  }
  return print_or_complain(out);
}

}  // namespace weir::cli
