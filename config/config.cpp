#include "config/config.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "config/filter_checks.hpp"
#include "config/mesh_settings.hpp"
#include "config/pipe_streams.hpp"
#include "config/reader.hpp"
#include "config/schema.hpp"
#include "config/shared_ports.hpp"
#include "messages/base/file.hpp"
#include "messages/base/text.hpp"

namespace weir {
namespace {

constexpr uint64_t default_memory_queue_bytes = 16 * mib;

NodeLimits limits_of(const Setting& node) {
  return {.memory_bytes = node["memory"].number,
          .max_event_bytes = node["max_event_size"].number,
          .disk_reserve_bytes = node["disk_reserve"].number,
          .max_streams = static_cast<uint32_t>(node["max_streams"].number),
          .dedup_horizon = node["dedup_horizon"].duration(),
          .drain_timeout = node["drain_timeout"].duration()};
}

void apply(const Setting& options, StreamPolicy& policy) {
  if (options["retention"].given) policy.retention = options["retention"].duration();
  if (options["max_size"].given) policy.max_bytes = options["max_size"].number;
  if (options["partitions"].given) {
    policy.partitions = static_cast<uint32_t>(options["partitions"].number);
  }
  if (options["acks"].given) {
    policy.sync = options["acks"].text != "written";
    policy.replicated = options["acks"].text == "replicated";
  }
}

bool is_placed(const Setting& place, const NodeIdentity& node) {
  const auto allows = [&](std::string_view key, const std::vector<std::string>& own) {
    const std::vector<std::string> wanted = place[key].texts();
    return wanted.empty() ||
           std::find_first_of(wanted.begin(), wanted.end(), own.begin(), own.end()) != wanted.end();
  };
  return allows("role", node.roles) && allows("site", {node.site}) && allows("name", {node.name});
}

SenderConfig sender_of(const Setting& sender) {
  return {
      .name = sender.key,
      .filters = sender["filters"],
      .batch_bytes = sender["batch"]["max_size"].number,
      .batch_wait = sender["batch"]["max_wait"].duration(),
      .forwarders = sender["forwarders"].items,
      .fallbacker = sender["fallbacker"],
      .mode = sender["when_behind"].text == "hold" ? CursorMode::hold : CursorMode::follow,
      .start = {.at = sender["from"].text == "latest" ? Start::At::latest : Start::At::earliest},
      .fingerprint = sender.fingerprint(),
      .all_tenants = sender["tenants"].text == "all"};
}

/// A pipe that copies a stream back into itself, by any route, would fill the disk.
void check_cycles(const Setting& pipes, Problems& problems) {
  for (const Setting& pipe : pipes.items) {
    if (source_of(pipe).empty() || reads_in_place(pipe)) continue;
    std::set<std::string> reached = routes_of(pipe);
    reached.insert(queue_of(pipe));
    for (size_t before = 0; before != reached.size();) {
      before = reached.size();
      for (const Setting& other : pipes.items) {
        if (!reached.contains(source_of(other))) continue;
        reached.insert(queue_of(other));
        reached.merge(routes_of(other));
      }
    }
    if (!reached.contains(source_of(pipe))) continue;
    problems.add(pipe["gatherer"].line,
                 fmt::format("pipes.{}: its events would return to the stream {} that it reads; "
                             "give its queue another stream",
                             pipe.key, quote(source_of(pipe))));
  }
}

void check_servers(const Setting& pipe, const Setting& servers, const PluginCatalog& plugins,
                   Problems& problems) {
  const Setting& gatherer = pipe["gatherer"];
  const PluginInfo& plugin = info_of(plugins, PluginRole::gatherer, gatherer.type());
  std::vector<std::string> known;
  for (const Setting& other : servers.items) known.push_back(other.key);
  for (const std::string& name : servers_of(gatherer)) {
    if (contains(plugin.servers, servers[name].type())) continue;
    const std::string objection =
        servers[name] ? fmt::format("{} is of the type {}, and this gatherer needs {}", quote(name),
                                    servers[name].type(), join(plugin.servers, " or "))
                      : fmt::format("there is no server {}; {}", quote(name), suggest(name, known));
    problems.add(gatherer["server"].line,
                 fmt::format("pipes.{}.gatherer.server: {}", pipe.key, objection));
  }
}

bool sends_to(const Setting& forwarder, const Address& address) {
  const auto is_it = [&](const Setting& target) { return target && target.address() == address; };
  return is_it(forwarder["address"]) || std::ranges::any_of(forwarder["addresses"].items, is_it) ||
         (forwarder["url"].text + '/').find("//" + address.text() + '/') != std::string::npos;
}

void check_own_port(const Setting& pipe, const Setting& servers, Problems& problems) {
  std::vector<const Setting*> ports{&pipe["gatherer"]["listen"]};
  for (const std::string& name : servers_of(pipe["gatherer"]))
    ports.push_back(&servers[name]["listen"]);
  for (const Setting& sender : pipe["senders"].items) {
    for (const Setting& forwarder : sender["forwarders"].items) {
      for (const Setting* listen : ports) {
        // Another path of the same port can be another pipe's.
        if (!*listen || pipe["gatherer"]["path"].given || !sends_to(forwarder, listen->address()))
          continue;
        problems.add(
            forwarder.line,
            fmt::format("pipes.{}.senders.{}: it forwards to {}, where the pipe itself listens",
                        pipe.key, sender.key, listen->shown));
      }
    }
  }
}

/// A stream can be described under `streams` and by each pipe whose queue it is. They must agree.
void check_queues_agree(const Setting& root, Problems& problems) {
  std::map<std::string, std::vector<const Setting*>> descriptions;
  for (const Setting& stream : root["streams"].items) descriptions[stream.key].push_back(&stream);
  for (const Setting& pipe : root["pipes"].items) {
    if (reads_in_place(pipe)) continue;
    auto& earlier = descriptions[queue_of(pipe)];
    for (const Setting& own : pipe["queue"].items) {
      for (const Setting* description : earlier) {
        const Setting& other = (*description)[own.key];
        const bool counts = other.given || (other && own.key == "type");
        if (!counts || other.fingerprint() == own.fingerprint()) continue;
        problems.add(own.line,
                     fmt::format("pipes.{}.queue.{}: line {} gives the stream {} another value",
                                 pipe.key, own.key, other.line, quote(queue_of(pipe))));
      }
    }
    earlier.push_back(&pipe["queue"]);
  }
}

void gather_policies(const Setting& root, Config& config) {
  for (const Setting& pipe : root["pipes"].items) {
    if (pipe["queue"].type() != "memory") continue;
    config.memory_streams.insert(queue_of(pipe));
    config.streams[queue_of(pipe)] = {.max_bytes = default_memory_queue_bytes,
                                      .keep_delivered = pipe["senders"].items.empty()};
  }
  for (const Setting& stream : root["streams"].items) {
    apply(stream, config.streams[stream.key]);
    config.streams[stream.key].listed = true;
  }
  for (const Setting& pipe : root["pipes"].items) {
    apply(pipe["queue"], config.streams[queue_of(pipe)]);
  }
}

/// Dead letters are committed with their cursor, so they live in the same store as their queue.
void keep_dead_letters_in_memory(const PipeConfig& pipe, Config& config) {
  for (const SenderConfig& sender : pipe.senders) {
    const StreamName stream = dead_letter_stream(sender_cursor(pipe.name, sender.name));
    config.memory_streams.insert(stream.name);
    config.streams[stream.name] = {.retention = forever,
                                   .max_bytes = config.streams.at(pipe.queue.name).max_bytes / 4,
                                   .keep_delivered = false};
  }
}

void check_memory(const Setting& root, const Config& config, Problems& problems) {
  const Setting& memory = root["node"]["memory"];
  uint64_t queued_bytes = 0;
  for (const std::string& stream : config.memory_streams) {
    queued_bytes += config.streams.at(stream).max_bytes;
  }
  if (queued_bytes > memory.number / 2) {
    problems.add(
        memory.line,
        fmt::format(
            "node.memory: memory queues may take half of it, {}, and their max_size adds up to {}",
            format_size(memory.number / 2), format_size(queued_bytes)));
  }
  if (config.limits.max_event_bytes > memory.number / 8) {
    problems.add(root["node"].line,
                 fmt::format("node.memory: it must be at least 8 times max_event_size, so {}",
                             format_size(8 * config.limits.max_event_bytes)));
  }
}

/// For changing a part of a map that the schema always fills in.
Setting& item_named(Setting& map, std::string_view key) {
  return *std::find_if(map.items.begin(), map.items.end(),
                       [&](const Setting& item) { return item.key == key; });
}

/// Checks that each secret names one token, and hides it behind a variable that is not set, so
/// that a printed config cannot be run with a token that everyone knows.
void guard_tokens(Setting& root, Problems& problems) {
  std::map<std::string, std::string> names;
  for (Setting& token : item_named(root, "tokens").items) {
    Setting& secret = item_named(token, "token");
    secret.shown = fmt::format("${{SECRET_{}}}", token.key);
    if (const auto [other, fresh] = names.emplace(secret.text, token.key); !fresh) {
      problems.add(secret.line, fmt::format("tokens.{}: its secret is also that of {}", token.key,
                                            other->second));
    }
  }
}

Setting scalar(std::string key, const std::string& text) {
  return {.key = std::move(key), .shape = Setting::Shape::scalar, .text = text, .shown = text};
}

/// Gives a pipe's senders the batch defaults of their forwarders, where those have any.
Setting with_batch_defaults(Setting pipe, const PluginCatalog& plugins) {
  const auto fill = [](Setting& setting, const std::string& text, uint64_t number) {
    if (!setting.given) (setting = scalar(setting.key, text)).number = number;
  };
  if (!pipe["senders"]) return pipe;
  for (Setting& sender : item_named(pipe, "senders").items) {
    for (const PluginInfo& plugin : plugins) {
      const auto is_it = [&](const Setting& forwarder) { return forwarder.type() == plugin.name; };
      if (!plugin.batch || std::ranges::none_of(sender["forwarders"].items, is_it)) continue;
      const auto [bytes, wait] = *plugin.batch;
      Setting& batch = item_named(sender, "batch");
      fill(item_named(batch, "max_size"), format_size(bytes), bytes);
      fill(item_named(batch, "max_wait"), format_duration(wait), wait.count());
    }
  }
  return pipe;
}

/// Shows what a queue takes from its stream. One that is read in place has no settings of its own.
Setting effective_pipe(Setting pipe, const StreamPolicy& policy) {
  const auto queue = std::find_if(pipe.items.begin(), pipe.items.end(),
                                  [](const Setting& item) { return item.key == "queue"; });
  if (reads_in_place(pipe)) {
    pipe.items.erase(queue);
    return pipe;
  }
  // Rounded figures are for people; these must read back as the same.
  const std::string size = format_size(policy.max_bytes);
  const std::string age = format_duration(policy.retention);
  queue->items = {
      (*queue)["type"],
      scalar("stream", queue_of(pipe)),
      scalar("retention", parse_duration(age) == policy.retention
                              ? age
                              : fmt::format("{}ns", policy.retention.count())),
      scalar("max_size",
             parse_size(size) == policy.max_bytes ? size : std::to_string(policy.max_bytes)),
      scalar("partitions", std::to_string(policy.partitions)),
      scalar("acks", policy.replicated ? "replicated"
                     : policy.sync     ? "synced"
                                       : "written"),
  };
  return pipe;
}

}  // namespace

Result<Config> parse_config(std::string_view yaml, const std::string& file,
                            const ConfigContext& context) {
  Problems problems(file);
  // With these two, one file can name each node's certificate or output.
  const Variables variables = [&](const std::string& name) {
    if (name == "WEIR_NAME") return std::optional(context.node.name);
    return name == "WEIR_SITE" ? context.node.site : context.variables(name);
  };
  const Setting root = read_settings(yaml, config_schema(), context.plugins, variables, problems);
  WEIR_TRY(problems.result());

  Config config{.limits = limits_of(root["node"]),
                .servers = root["servers"],
                .all_pipes = root["pipes"],
                .effective = root,
                .text = std::string(yaml)};

  guard_tokens(config.effective, problems);
  gather_policies(root, config);
  read_mesh_settings(root, config, problems);
  check_memory(root, config, problems);
  check_cycles(root["pipes"], problems);
  check_queues_agree(root, problems);
  std::vector<Setting>& effective_pipes = item_named(config.effective, "pipes").items;
  effective_pipes.clear();
  for (const Setting& written : root["pipes"].items) {
    const Setting pipe = with_batch_defaults(written, context.plugins);
    check_servers(pipe, root["servers"], context.plugins, problems);
    check_own_port(pipe, root["servers"], problems);
    check_filters(pipe, config, context.plugins, problems);
    if (!is_placed(pipe["place"], context.node)) continue;
    StreamPolicy& policy = config.streams.at(queue_of(pipe));
    PipeConfig& placed = config.pipes.emplace_back(
        PipeConfig{pipe.key, pipe["gatherer"], StreamName::parse(queue_of(pipe)).value(),
                   reads_in_place(pipe), policy.partitions});
    if (!placed.in_place) {
      if (policy.replicated && !policy.listed) {
        problems.add(pipe["queue"].line,
                     fmt::format("pipes.{}.queue.acks: a queue that is replicated leaves its node; "
                                 "list it under 'streams'",
                                 pipe.key));
      }
      const bool leaves = policy.listed && (context.node.spools || policy.replicated) &&
                          !config.memory_streams.contains(placed.queue.name);
      policy.queue = placed.queue.tier = leaves ? Tier::spool : Tier::local;
    }
    for (const Setting& sender : pipe["senders"].items) placed.senders.push_back(sender_of(sender));
    effective_pipes.push_back(effective_pipe(pipe, policy));
    if (config.memory_streams.contains(placed.queue.name)) {
      keep_dead_letters_in_memory(placed, config);
    }
  }
  check_ports_agree(config, problems);
  WEIR_TRY(problems.result());
  return config;
}

Result<Config> load_config(const std::string& path, const ConfigContext& context) {
  const auto text = read_file(path, 16 * mib);
  if (!text) return fail(Code::invalid, printable(text.error().message));
  return parse_config(*text, path, context);
}

std::vector<std::string> servers_of(const Setting& gatherer) {
  const Setting& server = gatherer["server"];
  return server.shape == Setting::Shape::scalar ? std::vector{server.text} : server.texts();
}

std::string describe_changes(const Config& before, const Config& after) {
  std::vector<std::string> changes;
  for (const std::string noun : {"pipe", "server", "stream", "token"}) {
    const Setting& old = before.effective[noun + 's'];
    const Setting& next = after.effective[noun + 's'];
    for (const Setting& item : next.items) {
      if (old[item.key].fingerprint() == item.fingerprint()) continue;
      changes.push_back(
          fmt::format("{} {} {}", old[item.key] ? "changed" : "added", noun, item.key));
    }
    for (const Setting& item : old.items) {
      if (!next[item.key]) changes.push_back(fmt::format("removed {} {}", noun, item.key));
    }
  }
  for (const std::string listener :
       {"rpc", "http", "cluster", "health", "autoscaler", "links", "apm"}) {
    const Setting& next = after.effective[listener];
    if (before.effective[listener].fingerprint() != next.fingerprint()) {
      changes.push_back("changed " + listener);
    } else if (next["tls"]) {
      changes.push_back(fmt::format("read the {} certificate again", listener));
    }
  }
  return changes.empty() ? "nothing changed" : join(changes, ", ");
}

}  // namespace weir
