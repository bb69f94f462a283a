#include "config/filter_checks.hpp"

#include <fmt/core.h>

#include "config/pipe_streams.hpp"
#include "messages/base/text.hpp"
#include "messages/model/event.hpp"

namespace weir {
namespace {

std::vector<std::string> kinds_of(const PluginCatalog& plugins, PluginRole role,
                                  const Setting& options) {
  const PluginInfo& plugin = info_of(plugins, role, options.type());
  return plugin.kinds_with ? plugin.kinds_with(options) : plugin.kinds;
}

void check_routes(const Setting& pipe, const Config& config, Problems& problems) {
  const std::string queue = queue_of(pipe);
  for (const std::string& stream : routes_of(pipe)) {
    const auto policy = config.streams.find(stream);
    const char* objection = nullptr;
    if (stream == queue) {
      objection = "is the pipe's own queue";
    } else if (config.memory_streams.contains(stream) != config.memory_streams.contains(queue)) {
      objection =
          "is written together with the pipe's queue, so both must be on disk, or in memory";
    } else if (policy != config.streams.end() && policy->second.replicated) {
      objection = "has 'acks: replicated', which a route cannot keep";
    }
    if (objection == nullptr) continue;
    problems.add(pipe["gatherer"]["filters"].line,
                 fmt::format("pipes.{}.gatherer.filters: the stream {} {}", pipe.key, quote(stream),
                             objection));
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

}  // namespace

void check_filters(const Setting& pipe, const Config& config, const PluginCatalog& plugins,
                   Problems& problems) {
  check_routes(pipe, config, problems);
  std::set<std::string> seen;
  const auto queued = kinds_queued(pipe, config.all_pipes, plugins, seen);
  for (const Setting& sender : pipe["senders"].items) {
    const std::string path = fmt::format("pipes.{}.senders.{}", pipe.key, sender.key);
    for (const Setting& filter : sender["filters"].items) {
      if (!info_of(plugins, PluginRole::filter, filter.type()).before_queue) continue;
      problems.add(filter.line,
                   fmt::format("{}.filters: {} would give another result when events are "
                               "sent again; move it to the gatherer's filters",
                               path, quote(filter.type())));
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
            fmt::format(
                "{}.forwarders: {} cannot carry events of the kind {}; give it 'kinds' from: {}",
                path, quote(forwarder.type()), quote(kind), join(carried, ", ")));
        break;
      }
    }
  }
}

}  // namespace weir
