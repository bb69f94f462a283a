#pragma once

#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "actors/pipe/fallback.hpp"
#include "actors/pipe/forwarder.hpp"
#include "actors/plugins/common/wiring.hpp"
#include "actors/transform/filter.hpp"
#include "config/option.hpp"

namespace weir {

/// What a gatherer is told of the pipe that it feeds.
struct GathererPlan {
  const PipeConfig& pipe;
  std::string pipe_path;
  Ref<protocol::Queue> queue;
  FilterChainFactory filters;  ///< Empty if `queue` is an assembler.
};

// Makers run when a config is prepared, before any actor is touched, so their errors cost nothing.

using GathererMaker = std::function<Result<ActorSpec>(const GathererPlan&, Wiring&)>;
using FilterMaker = std::function<std::unique_ptr<Filter>(const Setting&)>;
using ForwarderMaker = std::function<Result<ForwarderFactory>(const Setting&, Wiring&)>;
using FallbackerMaker = std::function<FallbackPolicy(const Setting&)>;

struct Plugin {
  PluginInfo info;
  std::variant<ServerMaker, GathererMaker, FilterMaker, ForwarderMaker, FallbackerMaker> make;
  /// For a forwarder that has no use for some records: whether it has for this event.
  bool (*uses)(const Event&) = nullptr;
  Concurrency concurrency;  ///< A forwarder's, unless it has a value for the option `in_flight`.
};

using PluginTable = std::vector<Plugin>;

const Plugin& find_plugin(const PluginTable& plugins, PluginRole role, const std::string& name);

PluginCatalog catalog_of(const PluginTable& plugins);

/// For a filter or a parser that is made from its options.
template <class Concrete>
FilterMaker filter_maker() {
  return [](const Setting& options) { return std::make_unique<Concrete>(options); };
}

/// Only a shell expands "~/", so here it would name a directory called "~".
Result<> check_no_tilde(std::string_view path);

/// Checkpoints are kept with the queue's stream, so when this changes a fetcher must start anew.
inline std::string checkpoints_place(const GathererPlan& plan, const Wiring& wiring) {
  return fmt::format("{} {}", plan.pipe.queue.name, wiring.in_memory(plan.pipe.queue));
}

}  // namespace weir
