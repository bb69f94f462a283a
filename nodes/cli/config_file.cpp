#include <fmt/core.h>

#include <algorithm>

#include "config/checks.hpp"
#include "config/import/import.hpp"
#include "config/rules.hpp"
#include "messages/base/file.hpp"
#include "messages/base/lookup.hpp"
#include "nodes/assembly/plugin_table.hpp"
#include "nodes/cli/commands.hpp"
#include "nodes/cli/terminal.hpp"

namespace weir::cli {
namespace {

std::string describe(const PipeConfig& pipe, const Config& config) {
  std::vector<std::string> senders;
  for (const SenderConfig& sender : pipe.senders) {
    const std::vector<std::string> types = map_each(sender.forwarders, &Setting::type);
    senders.push_back(fmt::format("{} ({})", sender.name, join(types, ", ")));
  }
  const char* place = pipe.in_place                                     ? "read in place"
                      : config.memory_streams.contains(pipe.queue.name) ? "in memory"
                                                                        : "on disk";
  return fmt::format("  pipe {}: {} -> stream {}, {} -> {}\n", pipe.name, pipe.gatherer.type(),
                     pipe.queue.text(), place,
                     senders.empty() ? "no senders" : join(senders, ", "));
}

std::string describe(const alerts::Rules& rules) {
  std::string out;
  for (const alerts::RuleGroup& group : rules.groups) {
    if (group.is_own) continue;
    out += fmt::format("Group {} of {} has {} rule{}, evaluated every {}.\n", quote(group.name),
                       printable(group.file), group.rules.size(),
                       group.rules.size() == 1 ? "" : "s", format_duration(group.interval));
  }
  for (const std::string& pattern : rules.unmatched)
    out += fmt::format("No rule file fits {}.\n", quote(pattern));
  return out;
}

}  // namespace

std::optional<Config> load_or_explain(const Flags& flags) {
  auto config = load_config(flags.config, {catalog_of(builtin_plugins()), flags.identity});
  if (config) return std::move(*config);
  fmt::print(stderr, "{}\n", config.error().message);
  return std::nullopt;
}

Result<int> run_check(const Flags& flags) {
  const auto config = load_or_explain(flags);
  if (!config) return exit_usage;
  const auto rules = alerts::load_rules(config->effective["alerts"], flags.config);
  if (!rules) {
    fmt::print(stderr, "{}\n", rules.error().message);
    return exit_usage;
  }
  std::string out = fmt::format("{} is valid. This node would run {}\n", printable(flags.config),
                                config->pipes.empty() ? "no pipes." : "these pipes:");
  for (const PipeConfig& pipe : config->pipes) out += describe(pipe, *config);
  for (const Setting& stream : config->effective["streams"].items) {
    const auto is_queue = [&](const PipeConfig& pipe) { return pipe.queue.name == stream.key; };
    if (std::ranges::none_of(config->pipes, is_queue))
      out += fmt::format("Stream {} is no pipe's queue here.\n", stream.key);
  }
  for (const std::string& sentence : describe_shared_input(*config)) out += sentence + '\n';
  out += describe(*rules);
  return print_or_complain(flags.effective ? config->effective.to_yaml() : out);
}

/// Prints the config, and on standard error what it lacks.
Result<int> run_import(const Flags& flags) {
  const auto text = read_file(flags.config, 16 * mib);
  if (!text) return fail(Code::invalid, text.error().message);
  const auto convert = flags.tool == "satellite"    ? importing::from_satellite
                       : flags.tool == "prometheus" ? importing::from_prometheus
                                                    : importing::from_fluent_bit;
  WEIR_LET(imported, convert(*text, flags.config, process_variable));
  for (const std::string& note : imported.notes) complain(note);
  if (print_or_complain(imported.yaml) != exit_done) return exit_failed;
  const auto checked = parse_config(imported.yaml, "the result", {catalog_of(builtin_plugins())});
  if (!checked) complain(checked.error().message);
  return checked ? exit_done : exit_failed;
}

}  // namespace weir::cli
