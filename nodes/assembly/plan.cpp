#include "nodes/assembly/plan.hpp"

#include <fmt/format.h>

#include "actors/apm/plugin.hpp"
#include "actors/ingest/assembler.hpp"
#include "actors/ingest/receiver.hpp"
#include "actors/pipe/dispatcher.hpp"
#include "actors/pipe/fallbacker.hpp"
#include "actors/pipe/filter_stage.hpp"
#include "actors/pipe/forwarder.hpp"
#include "actors/pipe/queue.hpp"
#include "actors/sampling/tail_sampler.hpp"
#include "messages/base/crypto.hpp"
#include "messages/base/lookup.hpp"
#include "nodes/assembly/filter_plan.hpp"

namespace weir {
namespace {

/// Enough to keep a lane busy while its destination syncs or answers.
constexpr uint64_t least_lane_window_bytes = 8 * mib;

ActorSpec group(std::string name, std::vector<ActorSpec> children) {
  return {.name = std::move(name),
          .kind = "supervisor",
          .children = std::move(children),
          .independent = true};
}

AcceptedKinds accepted_of(const Setting& forwarder, const PluginInfo& plugin) {
  KindSet kinds;
  for (const Setting& name : forwarder["kinds"].items) {
    kinds.set(static_cast<size_t>(event_kind_named(name.text).value()));
  }
  return {kinds, plugin.local ? kinds : KindSet(), plugin.by_type};
}

Concurrency concurrency_of(const Setting& forwarder, const Plugin& plugin,
                           const SenderConfig& sender) {
  Concurrency made =
      forwarder["in_flight"] ? Concurrency{forwarder["in_flight"].number} : plugin.concurrency;
  made.batch_bytes = sender.batch_bytes;
  made.by_type = plugin.info.by_type;
  return made;
}

/// Whether its lanes can use more than their window.
bool reads_ahead(const SenderConfig& sender, const PluginTable& plugins) {
  return std::ranges::any_of(sender.forwarders, [&](const Setting& options) {
    const Plugin& plugin = find_plugin(plugins, PluginRole::forwarder, options.type());
    return concurrency_of(options, plugin, sender).most_in_flight > 1;
  });
}

/// A cursor that is seized numbers its events anew, so other forwarders' destinations would not
/// know them again.
bool feeds_only_apm(const SenderConfig& sender) {
  return std::ranges::all_of(sender.forwarders,
                             [](const Setting& options) { return options.type() == "apm"; });
}

FilterStage::Demand demand_of(const SenderConfig& sender, const PluginTable& plugins) {
  FilterStage::Demand demand;
  std::vector<std::pair<KindSet, bool (*)(const Event&)>> takers;
  for (const Setting& options : sender.forwarders) {
    const Plugin& plugin = find_plugin(plugins, PluginRole::forwarder, options.type());
    takers.emplace_back(accepted_of(options, plugin.info).kinds, plugin.uses);
    if (plugin.uses != nullptr) demand.is_partial = true;
  }
  demand.has = [takers](const Event& event) {
    return std::ranges::any_of(takers, [&](const auto& taker) {
      return taker.first.test(static_cast<size_t>(event.kind)) &&
             (taker.second == nullptr || taker.second(event));
    });
  };
  return demand;
}

class Planner {
 public:
  Planner(const Config& config, const PluginTable& plugins, NodeServices& services)
      : plugins_(plugins), services_(services), wiring_(services, config) {}

  Result<ActorSpec> pipe(const PipeConfig& config, bool gathering) {
    wiring_.begin_pipe(config);
    const std::string path = "/pipes/" + config.name;
    ActorSpec spec{.name = config.name, .kind = "supervisor", .escalates = true};
    if (!config.in_place && gathering) {
      WEIR_LET(gatherers, entrance(config, path));
      spec.children = std::move(gatherers);
    }
    const bool in_memory = wiring_.in_memory(config.queue);
    QueueActor::Settings queue{wiring_.store_of(config.queue), config.queue,
                               services_.stream_access(), config.in_place ? config.name : "",
                               tier_named(config.gatherer["tier"].text)};
    queue.pipe = config.name;
    queue.apm_copies = config.apm_copies;
    queue.follows_primary = config.follows_primary;
    std::string queue_fingerprint =
        fmt::format("{} {} {} {} {} {} {}", config.gatherer["tier"].text, config.queue.text(),
                    config.queue.tier == Tier::spool, in_memory, config.in_place, config.apm_copies,
                    config.follows_primary);
    std::vector<ActorSpec> lanes;
    for (const SenderConfig& sender : config.senders) {
      QueueActor::Sender& fed = queue.senders.emplace_back(
          QueueActor::Sender{sender_cursor(config.name, sender.name), sender.mode, sender.start,
                             std::max(least_lane_window_bytes, 3 * sender.batch_bytes),
                             reads_ahead(sender, plugins_), feeds_only_apm(sender)});
      WEIR_LET(own, add_lanes(sender, config, lanes));
      fed.lanes = own;
      WEIR_LET(for_tenants, tenant_sender(sender, fed, config, lanes));
      if (for_tenants) {
        queue_fingerprint += fmt::format(" tenants {} {} {}", sender.all_tenants, lanes.back().name,
                                         fmt::join(for_tenants->except, ","));
        queue.tenant_senders.push_back(std::move(*for_tenants));
      }
      queue_fingerprint +=
          fmt::format(" {} {} {} {} {} {}", fed.cursor, sender.mode == CursorMode::hold,
                      fed.window_bytes, fed.reads_ahead, fed.reserves, fed.lanes.size());
    }
    spec.children.push_back({.name = "queue",
                             .kind = "queue",
                             .plugin = in_memory ? "memory" : "disk",
                             .fingerprint = queue_fingerprint,
                             .factory = factory_of<QueueActor>(queue)});
    spec.children.push_back(group("senders", std::move(lanes)));
    return spec;
  }

  Result<ActorSpec> servers() {
    std::vector<ActorSpec> specs;
    for (const auto& [name, server] : wiring_.servers()) {
      const ServerMaker& make =
          server.make ? server.make : maker<ServerMaker>(PluginRole::server, server.type);
      WEIR_LET(spec, make(server, wiring_));
      spec.name = name;
      spec.kind = "server";
      spec.plugin = server.type;
      specs.push_back(std::move(spec));
    }
    return group("servers", std::move(specs));
  }

  [[nodiscard]] const std::set<std::string>& output_files() const { return wiring_.output_files(); }

  [[nodiscard]] ActorSpec clients() const { return group("clients", values_of(wiring_.clients())); }

 private:
  template <class Maker>
  [[nodiscard]] const Maker& maker(PluginRole role, const std::string& name) const {
    return std::get<Maker>(find_plugin(plugins_, role, name).make);
  }

  template <class Protocol>
  Ref<Protocol> ref(const std::string& path) {
    return services_.runtime.directory().ref<Protocol>(path);
  }

  /// The gatherer, and its assembler if it needs one.
  Result<std::vector<ActorSpec>> entrance(const PipeConfig& config, const std::string& path) {
    const FilterPlan filters = FilterPlan::of_gatherer(plugins_, config.gatherer);
    const auto queue = ref<protocol::Queue>(path + "/queue");
    const GathererPlan plan =
        filters.needs_assembler
            ? GathererPlan{config, path, ref<protocol::Queue>(path + "/assembler")}
            : GathererPlan{config, path, queue, filters.make};
    WEIR_LET(gatherer,
             maker<GathererMaker>(PluginRole::gatherer, config.gatherer.type())(plan, wiring_));
    gatherer.plugin = config.gatherer.type();
    gatherer.fingerprint += config.gatherer.fingerprint();
    std::vector<ActorSpec> specs{std::move(gatherer)};
    if (!filters.needs_assembler) return specs;
    const AssemblerSettings assembler{
        filters.make, config.name, digest_of(config.gatherer["parser"].fingerprint()).substr(0, 8),
        queue, std::bind_front(&Ingest::entrance, services_.ingest)};
    specs.push_back(part("assembler", assembler_actor(assembler),
                         specs.front().fingerprint + config.queue.text()));
    return specs;
  }

  /// One for each partition.
  Result<std::vector<Ref<protocol::Stage>>> add_lanes(const SenderConfig& sender,
                                                      const PipeConfig& config,
                                                      std::vector<ActorSpec>& lanes) {
    std::vector<Ref<protocol::Stage>> heads;
    for (uint32_t partition = 0; partition < config.partitions; ++partition) {
      const std::string name =
          config.partitions == 1 ? sender.name : fmt::format("{}:{}", sender.name, partition);
      const std::string path = fmt::format("/pipes/{}/senders/{}", config.name, name);
      WEIR_LET(planned, lane(sender, path));
      planned.name = name;
      // A forwarder may go by whose stream it gets.
      planned.fingerprint += config.queue.tenant + ' ' + config.gatherer["name"].text;
      lanes.push_back(std::move(planned));
      heads.push_back(ref<protocol::Stage>(path + "/filter_chain"));
    }
    return heads;
  }

  [[nodiscard]] bool keeps_tenants_apart(const Setting& forwarder) const {
    return find_plugin(plugins_, PluginRole::forwarder, forwarder.type()).info.keeps_tenants_apart;
  }

  /// How `sender`, which is fed as `fed`, gets tenants' events, if it does.
  Result<std::optional<QueueActor::TenantSender>> tenant_sender(SenderConfig sender,
                                                                const QueueActor::Sender& fed,
                                                                const PipeConfig& config,
                                                                std::vector<ActorSpec>& lanes) {
    if (config.queue.tenant != default_tenant) return std::nullopt;
    QueueActor::TenantSender made{fed};
    made.sender.marks_tenant = sender.all_tenants;
    if (sender.all_tenants) return made;
    const auto is_apart = std::bind_front(&Planner::keeps_tenants_apart, this);
    const bool has_others = std::erase_if(sender.forwarders, std::not_fn(is_apart)) > 0;
    if (sender.forwarders.empty()) return std::nullopt;
    // A tenant's stream that has a pipe of its own to there would count twice.
    for (const Setting& pipe : wiring_.config().all_pipes.items) {
      const auto source = StreamName::parse(source_of(pipe));
      for (const Setting& other : pipe["senders"].items) {
        if (source && source->name == config.queue.name &&
            std::ranges::any_of(other["forwarders"].items, is_apart))
          made.except.insert(source->tenant);
      }
    }
    if (!has_others) return made;
    sender.name += "@tenants";
    WEIR_LET(apart, add_lanes(sender, config, lanes));
    made.sender.lanes = apart;
    return made;
  }

  Result<ActorSpec> lane(const SenderConfig& sender, const std::string& path) {
    std::vector<ActorSpec> outlets;
    std::vector<Dispatcher::Route> routes;
    const FallbackPolicy policy =
        maker<FallbackerMaker>(PluginRole::fallbacker, sender.fallbacker.type())(sender.fallbacker);
    for (const Setting& options : sender.forwarders) {
      const std::string suffix =
          sender.forwarders.size() == 1 ? "" : fmt::format(":{}", routes.size());
      const Plugin& plugin = find_plugin(plugins_, PluginRole::forwarder, options.type());
      WEIR_LET(make, std::get<ForwarderMaker>(plugin.make)(options, wiring_));
      const auto forwarder = ref<protocol::Forwarder>(fmt::format("{}/forwarder{}", path, suffix));
      outlets.push_back({.name = "fallbacker" + suffix,
                         .kind = "fallbacker",
                         .plugin = sender.fallbacker.type(),
                         .factory = factory_of<Fallbacker>(
                             policy, concurrency_of(options, plugin, sender), forwarder)});
      outlets.push_back({.name = "forwarder" + suffix,
                         .kind = "forwarder",
                         .plugin = options.type(),
                         .factory = factory_of<ForwarderStage>(make)});
      routes.push_back({accepted_of(options, plugin.info),
                        ref<protocol::Fallbacker>(fmt::format("{}/fallbacker{}", path, suffix))});
    }
    ActorSpec spec{.kind = "supervisor", .fingerprint = sender.fingerprint, .escalates = true};
    const FilterPlan filters = FilterPlan::of_sender(plugins_, sender.filters);
    const auto dispatcher = ref<protocol::Stage>(path + "/dispatcher");
    const bool samples = contains(sender.filters.types(), "tail_sample");
    spec.children = {
        part("filter_chain",
             factory_of<FilterStage>(
                 filters.make, sender.filters.fingerprint(), filters.fan_out,
                 demand_of(sender, plugins_),
                 samples ? ref<protocol::Stage>(path + "/tail_sampler") : dispatcher)),
        part("dispatcher", factory_of<Dispatcher>(routes, sender.batch_bytes, sender.batch_wait))};
    if (samples) {
      spec.children.insert(
          spec.children.begin() + 1,
          part("tail_sampler",
               tail_sampler(sender.filters.items.back(), services_.stream_access(), dispatcher)));
    }
    spec.children.insert(spec.children.end(), outlets.begin(), outlets.end());
    return spec;
  }

  const PluginTable& plugins_;
  NodeServices& services_;
  Wiring wiring_;
};

}  // namespace

Result<ActorSpec> plan_node(const Config& config, const PluginTable& plugins,
                            const NodeStores& stores, const NodeState& node, NodeServices& services,
                            bool gathering) {
  Planner planner(config, plugins, services);
  std::vector<ActorSpec> pipes;
  for (const PipeConfig& pipe : config.pipes) {
    auto spec = planner.pipe(pipe, gathering);
    if (!spec) return fail(spec.error().within("pipe " + pipe.name));
    pipes.push_back(std::move(*spec));
  }
  WEIR_LET(servers, planner.servers());
  services.outputs.set(planner.output_files());
  ActorSpec root{.kind = "supervisor",
                 .children = {std::move(servers), ingest_spec(*services.ingest),
                              group("pipes", std::move(pipes)), planner.clients()}};
  if (auto analyzer = apm::plan(config, services)) root.children.push_back(std::move(*analyzer));
  for (ActorSpec& spec : plan_mesh(config, node, services.runtime.directory()))
    root.children.push_back(std::move(spec));
  const auto store = [](const char* name, const char* plugin, const StoreSetup& setup) {
    return ActorSpec{
        .name = name, .kind = "store", .plugin = plugin, .factory = store_actor(setup)};
  };
  root.children.push_back(store(Stores::memory_name, "memory", stores.memory));
  root.children.push_back(store(Stores::disk_name, "disk", stores.disk));
  return root;
}

}  // namespace weir
