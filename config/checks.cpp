#include "config/checks.hpp"

#include <algorithm>
#include <map>

#include "config/apm_settings.hpp"
#include "messages/base/text.hpp"
#include "messages/model/event.hpp"

namespace weir {
namespace {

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
                 "pipes.{}: its events would return to the stream {} that it reads; "
                 "give its queue another stream",
                 pipe.key, quote(source_of(pipe)));
  }
}

void check_servers(const Setting& pipe, const Setting& servers, const PluginCatalog& plugins,
                   Problems& problems) {
  const Setting& gatherer = pipe["gatherer"];
  const PluginInfo& plugin = info_of(plugins, PluginRole::gatherer, gatherer.type());
  for (const std::string& name : servers_of(gatherer)) {
    if (contains(plugin.servers, servers[name].type())) continue;
    const std::string reason =
        servers[name]
            ? fmt::format("{} is of the type {}, and this gatherer needs {}", quote(name),
                          servers[name].type(), join(plugin.servers, " or "))
            : fmt::format("there is no server {}; {}", quote(name), suggest(name, servers.keys()));
    problems.add(gatherer["server"].line, "pipes.{}.gatherer.server: {}", pipe.key, reason);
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
        problems.add(forwarder.line,
                     "pipes.{}.senders.{}: it forwards to {}, where the pipe itself listens",
                     pipe.key, sender.key, listen->shown);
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
        problems.add(own.line, "pipes.{}.queue.{}: line {} gives the stream {} another value",
                     pipe.key, own.key, other.line, quote(queue_of(pipe)));
      }
    }
    earlier.push_back(&pipe["queue"]);
  }
}

void check_memory(const Setting& root, const Config& config, Problems& problems) {
  const Setting& memory = root["node"]["memory"];
  std::set<std::string, std::less<>> here = config.memory_streams;
  for (const Setting& pipe : root["pipes"].items) {
    const auto has_its_queue = [&](const PipeConfig& own) {
      return own.queue.name == queue_of(pipe);
    };
    if (std::ranges::none_of(config.pipes, has_its_queue)) here.erase(queue_of(pipe));
  }
  uint64_t queued_bytes = 0;
  for (const std::string& stream : here) queued_bytes += config.streams.at(stream).max_bytes;
  if (queued_bytes > memory.number / 2) {
    problems.add(
        memory.line,
        "node.memory: memory queues may take half of it, {}, and their max_size adds up to {}",
        format_size(memory.number / 2), format_size(queued_bytes));
  }
  if (config.limits.max_event_bytes > memory.number / 8) {
    problems.add(root["node"].line,
                 "node.memory: it must be at least 8 times max_event_size, so {}",
                 format_size(8 * config.limits.max_event_bytes));
  }
}

void check_tokens(const Setting& tokens, Problems& problems) {
  std::map<std::string, std::string> names;
  for (const Setting& token : tokens.items) {
    if (const auto [other, fresh] = names.emplace(token["token"].text, token.key); !fresh)
      problems.add(token["token"].line, "tokens.{}: its secret is also that of {}", token.key,
                   other->second);
  }
}

void check_tiers(const Setting& stream, const Config& config, Problems& problems) {
  if (stream["mirror"] && !stream["merge"])
    problems.add(stream["mirror"].line,
                 "streams.{}.mirror: a mirror copies a merged stream; add 'merge: {{at: SITE}}'",
                 stream.key);
  if (config.memory_streams.contains(stream.key) &&
      (stream["merge"] || stream["acks"].text == "replicated"))
    problems.add(stream.line, "streams.{}: a memory queue can be neither merged nor replicated",
                 stream.key);
}

void check_replicated_queue(const Setting& pipe, const Config& config, Problems& problems) {
  if (reads_in_place(pipe)) return;
  const StreamPolicy& policy = config.streams.at(queue_of(pipe));
  if (!policy.replicated || policy.listed) return;
  problems.add(
      pipe["queue"].line,
      "pipes.{}.queue.acks: a queue that is replicated leaves its node; list it under 'streams'",
      pipe.key);
}

void check_scaling(const ScalingPolicy& policy, const Setting& clusters, Problems& problems) {
  const auto complain = [&](std::string_view what) {
    problems.add(clusters[policy.cluster].line, "autoscaler.clusters.{}: {}", policy.cluster, what);
  };
  if (policy.min > policy.max) complain("min is above max");
  if (policy.load + policy.memory + policy.in_flight == 0)
    complain("give a target: load_percent, memory_percent or in_flight");
  if (!policy.command.empty() && !policy.webhook.empty())
    complain("give a command or a webhook, not both");
  if (policy.command.empty() && policy.webhook.empty() && !policy.dry_run)
    complain("give a command or a webhook to act through, or 'dry_run: true'");
}

std::vector<std::string> kinds_of(const PluginCatalog& plugins, PluginRole role,
                                  const Setting& options) {
  const PluginInfo& plugin = info_of(plugins, role, options.type());
  return plugin.kinds_with ? plugin.kinds_with(options) : plugin.kinds;
}

void check_routes(const Setting& pipe, const Config& config, Problems& problems) {
  const std::string queue = queue_of(pipe);
  for (const std::string& stream : routes_of(pipe)) {
    const auto policy = config.streams.find(stream);
    const char* reason = nullptr;
    if (stream == queue) {
      reason = "is the pipe's own queue";
    } else if (config.memory_streams.contains(stream) != config.memory_streams.contains(queue)) {
      reason = "is written together with the pipe's queue, so both must be on disk, or in memory";
    } else if (policy != config.streams.end() && policy->second.replicated) {
      reason = "has 'acks: replicated', which a route cannot keep";
    }
    if (reason == nullptr) continue;
    problems.add(pipe["gatherer"]["filters"].line, "pipes.{}.gatherer.filters: the stream {} {}",
                 pipe.key, quote(stream), reason);
  }
}

/// Adds to `kinds` those that the filters can derive.
std::vector<std::string> kinds_after(std::vector<std::string> kinds, const Setting& filters,
                                     const PluginCatalog& plugins) {
  for (const Setting& filter : filters.items) {
    const PluginInfo& plugin = info_of(plugins, PluginRole::filter, filter.type());
    if (!filter["local"].flag())
      kinds.insert(kinds.end(), plugin.kinds.begin(), plugin.kinds.end());
  }
  return kinds;
}

/// A `stream` gatherer gets what other pipes are known to put in its stream.
std::vector<std::string> kinds_queued(const Setting& pipe, const Setting& pipes,
                                      const PluginCatalog& plugins, std::set<std::string>& seen) {
  const Setting& gatherer = pipe["gatherer"];
  std::vector<std::string> kinds = kinds_of(plugins, PluginRole::gatherer, gatherer);
  seen.insert(pipe.key);
  for (const Setting& other : pipes.items) {
    const Setting& named = other["queue"]["stream"];
    if (gatherer.type() != "stream" || (named ? named.text : other.key) != gatherer["name"].text ||
        seen.contains(other.key))
      continue;
    for (std::string& kind : kinds_queued(other, pipes, plugins, seen))
      kinds.push_back(std::move(kind));
  }
  return kinds_after(std::move(kinds), gatherer["filters"], plugins);
}

void check_parsers(const Setting& pipe, const PluginCatalog& plugins, Problems& problems) {
  for (const Setting& parser : pipe["gatherer"]["parser"].items) {
    if (parser["from"] &&
        (parser["field"] || info_of(plugins, PluginRole::parser, parser.type()).before_queue))
      problems.add(parser.line, "pipes.{}.gatherer.parser: {} cannot take 'from'", pipe.key,
                   quote(parser.type()));
  }
}

void check_tail_sampling(const Setting& pipe, Problems& problems) {
  const auto samples = [](const Setting& filter) { return filter.type() == "tail_sample"; };
  for (const Setting& filter : pipe["gatherer"]["filters"].items) {
    if (samples(filter))
      problems.add(filter.line,
                   "pipes.{}.gatherer.filters: 'tail_sample' waits in the queue; move it to a "
                   "sender's filters",
                   pipe.key);
  }
  for (const Setting& sender : pipe["senders"].items) {
    const auto& filters = sender["filters"].items;
    const auto found = std::ranges::find_if(filters, samples);
    if (found == filters.end()) continue;
    const std::string path = fmt::format("pipes.{}.senders.{}", pipe.key, sender.key);
    if (found + 1 != filters.end())
      problems.add(found->line, "{}.filters: 'tail_sample' must be the last", path);
    if (contains(sender["forwarders"].types(), "apm"))
      problems.add(
          found->line,
          "{}: APM must count every span; give the apm forwarder a sender without 'tail_sample'",
          path);
  }
}

/// Each filter must be able to work where it stands, and each forwarder to carry what it will get.
void check_filters(const Setting& pipe, const Config& config, const PluginCatalog& plugins,
                   Problems& problems) {
  std::set<std::string> seen;
  const auto queued = kinds_queued(pipe, config.all_pipes, plugins, seen);
  for (const Setting& sender : pipe["senders"].items) {
    const std::string path = fmt::format("pipes.{}.senders.{}", pipe.key, sender.key);
    for (const Setting& filter : sender["filters"].items) {
      if (!info_of(plugins, PluginRole::filter, filter.type()).before_queue) continue;
      problems.add(filter.line,
                   "{}.filters: {} would give another result when events are "
                   "sent again; move it to the gatherer's filters",
                   path, quote(filter.type()));
    }
    for (const Setting& forwarder : sender["forwarders"].items) {
      const auto carried = kinds_of(plugins, PluginRole::forwarder, forwarder);
      // The default, every kind, is also what `check --effective` writes out.
      const bool chosen = forwarder["kinds"].items.size() < event_kind_count;
      for (const std::string& kind :
           chosen ? forwarder["kinds"].texts() : kinds_after(queued, sender["filters"], plugins)) {
        if (carried.empty() || contains(carried, kind)) continue;
        problems.add(
            forwarder.line,
            "{}.forwarders: {} cannot carry events of the kind {}; give it 'kinds' from: {}", path,
            quote(forwarder.type()), quote(kind), join(carried, ", "));
        break;
      }
    }
  }
}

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

/// A queue that no reader holds back purges the oldest, and is never full.
bool can_fill(const PipeConfig& pipe, const Config& config) {
  const auto holds = [](const Setting& sender) { return sender["when_behind"].text == "hold"; };
  const auto depends_on_it = [&](const Setting& other) {
    if (queue_of(other) == pipe.queue.name)
      return std::ranges::any_of(other["senders"].items, holds);
    return source_of(other) == pipe.queue.name;
  };
  return pipe.queue.tier == Tier::spool || config.transport.merges.contains(pipe.queue.name) ||
         std::ranges::any_of(config.all_pipes.items, depends_on_it);
}

std::string with_quota(const PipeConfig& pipe, const Config& config) {
  return fmt::format("{} ({})", pipe.name,
                     format_size(config.streams.at(pipe.queue.name).max_bytes));
}

void check_failover(const Setting& failover, Problems& problems) {
  std::set<std::string> members;
  for (const Setting& member : failover["etcd"].items) {
    if (!members.insert(member.text).second)
      problems.add(member.line, "failover.etcd: {} is listed twice", quote(member.text));
  }
  if (failover["user"].text.empty() != failover["password"].text.empty())
    problems.add(failover.line, "failover: 'user' and 'password' go together");
  if (const Setting& tls = failover["tls"]; tls["cert"].text.empty() != tls["key"].text.empty())
    problems.add(tls.line, "failover: 'tls.cert' and 'tls.key' go together");
}

/// Each copy of APM runs the whole of the pipes that feed it.
void check_apm_copies(const Setting& root, Problems& problems) {
  for (const char* store : {"clickhouse", "cassandra"}) {
    if (root["apm"][store])
      problems.add(root["apm"]["copies"].line,
                   "apm.copies: each copy would write to apm.{}; use one or the other", store);
  }
  const auto is_only_apm = [](const Setting& sender) {
    return std::ranges::all_of(sender["forwarders"].items,
                               [](const Setting& one) { return one.type() == "apm"; });
  };
  for (const Setting& pipe : root["pipes"].items) {
    if (!feeds_apm(pipe)) continue;
    if (source_of(pipe).empty()) {
      problems.add(pipe["gatherer"].line,
                   "pipes.{0}: with apm.copies, its events would reach one copy only; move the apm "
                   "forwarder to a pipe with the gatherer {{type: stream, name: {1}}}",
                   pipe.key, queue_of(pipe));
    } else if (!reads_in_place(pipe)) {
      problems.add(pipe["gatherer"].line,
                   "pipes.{}: with apm.copies, it can have no queue, and its gatherer no parser or "
                   "filters; parse on the collectors, and filter in the sender",
                   pipe.key);
    } else if (!std::ranges::all_of(pipe["senders"].items, is_only_apm)) {
      problems.add(pipe.line,
                   "pipes.{}: with apm.copies, its events would go elsewhere once for each copy; "
                   "give the apm forwarder a pipe of its own",
                   pipe.key);
    }
  }
}

/// A port has one value of each of these options, so all that describe it must agree.
void check_ports_agree(const Config& config, Problems& problems) {
  std::vector<const Setting*> seen;
  for (const PipeConfig& pipe : config.pipes) {
    for (const Setting* port : ports_of(pipe, config)) {
      const auto other = std::ranges::find_if(seen, std::bind_front(is_same_port, port));
      if (other == seen.end()) {
        seen.push_back(port);
        continue;
      }
      for (const char* key : {"tls", "transport", "max_size", "idle_timeout", "max_connections"}) {
        if ((**other)[key].fingerprint() == (*port)[key].fingerprint()) continue;
        problems.add(port->line, "pipes.{}: line {} gives the port {} another '{}'", pipe.name,
                     (*other)->line, (*port)["listen"].shown, key);
      }
    }
  }
}

}  // namespace

void check_config(const Setting& root, const Config& config, const PluginCatalog& plugins,
                  Problems& problems) {
  check_tokens(root["tokens"], problems);
  check_memory(root, config, problems);
  if (root["failover"]) check_failover(root["failover"], problems);
  if (root["apm"]["copies"].number > 1) check_apm_copies(root, problems);
  check_cycles(root["pipes"], problems);
  check_queues_agree(root, problems);
  check_ports_agree(config, problems);
  for (const Setting& stream : root["streams"].items) check_tiers(stream, config, problems);
  for (const ScalingPolicy& policy : config.scaling)
    check_scaling(policy, root["autoscaler"]["clusters"], problems);
  for (const Setting& pipe : root["pipes"].items) {
    check_servers(pipe, root["servers"], plugins, problems);
    check_own_port(pipe, root["servers"], problems);
    check_replicated_queue(pipe, config, problems);
    check_routes(pipe, config, problems);
    check_parsers(pipe, plugins, problems);
    check_filters(pipe, config, plugins, problems);
    check_tail_sampling(pipe, problems);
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
