#include "config/shared_ports.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "config/pipe_streams.hpp"
#include "messages/base/text.hpp"

namespace weir {
namespace {

/// The servers that a pipe names, or else its gatherer if that listens itself.
std::vector<const Setting*> ports_of(const PipeConfig& pipe, const Config& config) {
  std::vector<const Setting*> ports;
  for (const std::string& name : servers_of(pipe.gatherer)) {
    if (config.servers[name]) ports.push_back(&config.servers[name]);
  }
  if (pipe.gatherer["listen"]) ports.push_back(&pipe.gatherer);
  return ports;
}

bool is_same_port(const Setting* one, const Setting* other) {
  return one->type() == other->type() && (*one)["listen"].address() == (*other)["listen"].address();
}

bool take_same_input(const Setting& one, const Setting& other) {
  const auto overlaps = [&](const char* key) {
    const std::vector<std::string> ours = one[key].texts();
    const std::vector<std::string> theirs = other[key].texts();
    const auto meets = [](const std::string& a, const std::string& b) {
      return fits(a, b) || fits(b, a);
    };
    return ours.empty() || theirs.empty() ||
           std::ranges::find_first_of(ours, theirs, meets) != ours.end();
  };
  return one.type() == other.type() && one["path"].text == other["path"].text &&
         overlaps("kinds") && overlaps("signals") && overlaps("categories");
}

/// A queue whose events nobody is owed purges the oldest, and is never full.
bool can_fill(const PipeConfig& pipe, const Config& config) {
  const auto holds = [](const Setting& sender) { return sender["when_behind"].text == "hold"; };
  const auto is_owed = [&](const Setting& other) {
    if (queue_of(other) == pipe.queue.name)
      return std::ranges::any_of(other["senders"].items, holds);
    return source_of(other) == pipe.queue.name;
  };
  return pipe.queue.tier == Tier::spool || config.transport.merges.contains(pipe.queue.name) ||
         std::ranges::any_of(config.all_pipes.items, is_owed);
}

std::string with_quota(const PipeConfig& pipe, const Config& config) {
  return fmt::format("{} ({})", pipe.name,
                     format_size(config.streams.at(pipe.queue.name).max_bytes));
}

}  // namespace

void check_ports_agree(const Config& config, Problems& problems) {
  std::vector<const Setting*> seen;
  for (const PipeConfig& pipe : config.pipes) {
    for (const Setting* port : ports_of(pipe, config)) {
      const auto other = std::ranges::find_if(seen, std::bind_front(is_same_port, port));
      if (other == seen.end()) {
        seen.push_back(port);
      } else if ((**other)["tls"].fingerprint() != (*port)["tls"].fingerprint()) {
        problems.add(port->line, fmt::format("pipes.{}: line {} gives the port {} another 'tls'",
                                             pipe.name, (*other)->line, (*port)["listen"].shown));
      }
    }
  }
}

std::vector<std::string> describe_shared_input(const Config& config) {
  std::vector<std::string> sentences;
  for (const PipeConfig& pipe : config.pipes) {
    const std::vector<const Setting*> ports = ports_of(pipe, config);
    std::vector<std::string> stopped;
    for (const PipeConfig& other : config.pipes) {
      if (other.queue != pipe.queue && take_same_input(pipe.gatherer, other.gatherer) &&
          std::ranges::find_first_of(ports, ports_of(other, config), is_same_port) != ports.end())
        stopped.push_back(with_quota(other, config));
    }
    if (stopped.empty() || !can_fill(pipe, config)) continue;
    sentences.push_back(fmt::format(
        "Pipe {} shares its input with {}, which must wait whenever it is full. Raise its "
        "queue's max_size, or give its senders 'when_behind: skip', or give it a port of its own.",
        with_quota(pipe, config), join(stopped, ", ")));
  }
  return sentences;
}

}  // namespace weir
