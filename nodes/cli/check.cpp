#include <fmt/core.h>

#include <algorithm>

#include "config/shared_ports.hpp"
#include "messages/base/text.hpp"
#include "nodes/cli/commands.hpp"
#include "nodes/cli/config_file.hpp"
#include "nodes/cli/console.hpp"

namespace weir::cli {
namespace {

std::string describe(const PipeConfig& pipe, const Config& config) {
  std::vector<std::string> senders;
  for (const SenderConfig& sender : pipe.senders) {
    std::vector<std::string> types;
    for (const Setting& forwarder : sender.forwarders) types.push_back(forwarder.type());
    senders.push_back(fmt::format("{} ({})", sender.name, join(types, ", ")));
  }
  const char* place = pipe.in_place                                     ? "read in place"
                      : config.memory_streams.contains(pipe.queue.name) ? "in memory"
                                                                        : "on disk";
  return fmt::format("  pipe {}: {} -> stream {}, {} -> {}\n", pipe.name, pipe.gatherer.type(),
                     pipe.queue.text(), place,
                     senders.empty() ? "no senders" : join(senders, ", "));
}

}  // namespace

int check(const std::string& path, const NodeIdentity& node, bool effective) {
  const auto config = load_or_explain(path, node);
  if (!config) return exit_usage;
  std::string out = fmt::format("{} is valid. This node would run {}\n", printable(path),
                                config->pipes.empty() ? "no pipes." : "these pipes:");
  for (const PipeConfig& pipe : config->pipes) out += describe(pipe, *config);
  for (const Setting& stream : config->effective["streams"].items) {
    const auto is_queue = [&](const PipeConfig& pipe) { return pipe.queue.name == stream.key; };
    if (std::none_of(config->pipes.begin(), config->pipes.end(), is_queue)) {
      out += fmt::format("Stream {} is no pipe's queue here.\n", stream.key);
    }
  }
  for (const std::string& sentence : describe_shared_input(*config)) out += sentence + '\n';
  return print_or_complain(effective ? config->effective.to_yaml() : out);
}

}  // namespace weir::cli
