#include "config/config.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "config/apm_settings.hpp"
#include "config/checks.hpp"
#include "config/reader.hpp"
#include "config/schema.hpp"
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

uint32_t apm_copies_of(const Setting& pipe, const Setting& root) {
  return feeds_apm(pipe) ? static_cast<uint32_t>(root["apm"]["copies"].number) : 0;
}

/// For the pipes that read a merged stream, its primary counts as a merger.
bool follows_primary(const Setting& pipe, const Setting& root) {
  const Setting& place = pipe["place"];
  return contains(place["role"].texts(), "merger") && place["site"].items.empty() &&
         place["name"].items.empty() && !source_of(pipe).empty() &&
         tier_named(pipe["gatherer"]["tier"].text).value_or(Tier::merged) == Tier::merged &&
         apm_copies_of(pipe, root) <= 1;
}

bool is_placed(const Setting& pipe, const Setting& root, const NodeIdentity& node) {
  if (follows_primary(pipe, root) &&
      node.led_streams.contains(StreamName::parse(source_of(pipe)).value().name))
    return true;
  const Setting& place = pipe["place"];
  const auto allows = [&](std::string_view key, const std::vector<std::string>& own) {
    const std::vector<std::string> wanted = place[key].texts();
    return wanted.empty() || std::ranges::find_first_of(wanted, own) != wanted.end();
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

void read_tiers(const Setting& stream, Config& config) {
  for (const auto& [key, tier] :
       {std::pair{"spool", Tier::spool}, {"merge", Tier::merged}, {"mirror", Tier::mirror}}) {
    const Setting& own = stream[key];
    if (!own["retention"] && !own["max_size"]) continue;
    apply(own, config.streams[policy_key(stream.key, tier)] = config.streams.at(stream.key));
  }
  if (const Setting& merge = stream["merge"]) {
    config.transport.merges[stream.key] = {merge["at"].text, merge["from"].texts(),
                                           stream["mirror"]["at"].texts(), merge["copies"].number,
                                           merge["replace_after"].duration()};
  }
}

FailoverPlan failover_of(const Setting& section) {
  const Setting& tls = section["tls"];
  FailoverPlan plan{{},
                    section["after"].duration(),
                    section["prefix"].text,
                    section["user"].text,
                    section["password"].text,
                    static_cast<bool>(tls),
                    tls["ca"].text,
                    tls["cert"].text,
                    tls["key"].text};
  for (const Setting& address : section["etcd"].items)
    plan.etcd.push_back(Address::parse(address.text).value());
  return plan;
}

/// Fills in what the mesh's actors take from the config, once the streams' own policies are known.
void read_mesh_settings(const Setting& root, Config& config) {
  config.transport.given = !config.text.empty();
  for (const Setting& stream : root["streams"].items) read_tiers(stream, config);
  for (const Setting& link : root["links"].items)
    config.transport.limits.push_back(
        {link["from"].text, link["to"].text, link["bandwidth"].number});
  if (root["failover"]) config.transport.failover = failover_of(root["failover"]);
  config.health = {root["health"]["window"].duration(), root["health"]["fault_timeout"].duration()};
  for (const Setting& cluster : root["autoscaler"]["clusters"].items) {
    config.scaling.push_back({cluster.key, cluster["service"].text, cluster["min"].number,
                              cluster["max"].number, cluster["load_percent"].number,
                              cluster["memory_percent"].number, cluster["in_flight"].number,
                              cluster["cool_down"].duration(), cluster["start_timeout"].duration(),
                              cluster["dry_run"].flag(), cluster["command"].texts(),
                              cluster["webhook"].text});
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

/// For changing a part of a map that the schema always fills in.
Setting& item_named(Setting& map, std::string_view key) {
  return *std::ranges::find(map.items, key, &Setting::key);
}

/// Hides each secret behind a variable that is not set, so that a printed config cannot be run
/// with a token that everyone knows.
void hide_tokens(Setting& root) {
  for (Setting& token : item_named(root, "tokens").items)
    item_named(token, "token").shown = fmt::format("${{SECRET_{}}}", token.key);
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
  const auto queue = std::ranges::find(pipe.items, "queue", &Setting::key);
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

void add_pipe(const Setting& pipe, const NodeIdentity& node, Config& config) {
  StreamPolicy& policy = config.streams.at(queue_of(pipe));
  PipeConfig& placed = config.pipes.emplace_back(
      PipeConfig{pipe.key, pipe["gatherer"], StreamName::parse(queue_of(pipe)).value(),
                 reads_in_place(pipe), policy.partitions});
  placed.apm_copies = apm_copies_of(pipe, config.effective);
  placed.follows_primary = follows_primary(pipe, config.effective);
  const bool in_memory = config.memory_streams.contains(placed.queue.name);
  if (!placed.in_place) {
    const bool leaves = policy.listed && (node.spools || policy.replicated) && !in_memory;
    policy.queue = placed.queue.tier = leaves ? Tier::spool : Tier::local;
  }
  for (const Setting& sender : pipe["senders"].items) placed.senders.push_back(sender_of(sender));
  item_named(config.effective, "pipes").items.push_back(effective_pipe(pipe, policy));
  if (in_memory) keep_dead_letters_in_memory(placed, config);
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

  hide_tokens(config.effective);
  gather_policies(root, config);
  read_mesh_settings(root, config);
  item_named(config.effective, "pipes").items.clear();
  for (const Setting& pipe : root["pipes"].items) {
    if (is_placed(pipe, root, context.node))
      add_pipe(with_batch_defaults(pipe, context.plugins), context.node, config);
  }
  check_config(root, config, context.plugins, problems);
  WEIR_TRY(problems.result());
  return config;
}

Result<Config> load_config(const std::string& path, const ConfigContext& context) {
  const auto text = read_file(path, 16 * mib);
  if (!text) return fail(Code::invalid, printable(text.error().message));
  return parse_config(*text, path, context);
}

std::string source_of(const Setting& pipe) {
  return pipe["gatherer"].type() == "stream" ? pipe["gatherer"]["name"].text : "";
}

bool reads_in_place(const Setting& pipe) {
  return !source_of(pipe).empty() && pipe["gatherer"]["filters"].items.empty() &&
         pipe["gatherer"]["parser"].items.empty() && !pipe["queue"].given;
}

std::string queue_of(const Setting& pipe) {
  if (reads_in_place(pipe)) return source_of(pipe);
  return pipe["queue"]["stream"] ? pipe["queue"]["stream"].text : pipe.key;
}

std::set<std::string> routes_of(const Setting& pipe) {
  std::set<std::string> streams;
  for (const Setting& filter : pipe["gatherer"]["filters"].items) {
    if (filter.type() == "route") streams.insert(filter["stream"].text);
  }
  return streams;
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
  for (const std::string section : {"rpc", "http", "cluster", "health", "autoscaler", "links",
                                    "apm", "alerts", "failover", "mending"}) {
    const Setting& next = after.effective[section];
    if (before.effective[section].fingerprint() != next.fingerprint()) {
      changes.push_back("changed " + section);
    } else if (next["tls"]) {
      changes.push_back(fmt::format("read the {} certificate again", section));
    }
  }
  return changes.empty() ? "nothing changed" : join(changes, ", ");
}

}  // namespace weir
