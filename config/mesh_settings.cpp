#include "config/mesh_settings.hpp"

#include <fmt/core.h>

namespace weir {
namespace {

using Type = Option::Type;

Option target(std::string name, std::string summary, std::optional<std::string> fallback) {
  return {.name = std::move(name),
          .type = Type::count,
          .summary = std::move(summary),
          .fallback = std::move(fallback)};
}

Result<> check_webhook(std::string_view url) {
  if (url.starts_with("http://") || url.starts_with("https://")) return {};
  return fail(Code::invalid, "a webhook starts with http:// or https://");
}

std::vector<Option> with_retention(std::vector<Option> options) {
  options.push_back({.name = "retention",
                     .type = Type::duration,
                     .summary = "In this tier, if not the stream's.",
                     .least = one_second});
  options.push_back({.name = "max_size",
                     .type = Type::size,
                     .summary = "In this tier, if not the stream's.",
                     .least = 1 * kib});
  return options;
}

void read_tiers(const Setting& stream, Config& config, Problems& problems) {
  for (const auto& [key, tier] :
       {std::pair{"spool", Tier::spool}, {"merge", Tier::merged}, {"mirror", Tier::mirror}}) {
    const Setting& own = stream[key];
    if (!own["retention"] && !own["max_size"]) continue;
    StreamPolicy policy = config.streams.at(stream.key);
    if (own["retention"]) policy.retention = own["retention"].duration();
    if (own["max_size"]) policy.max_bytes = own["max_size"].number;
    config.streams[policy_key(stream.key, tier)] = policy;
  }
  if (stream["merge"]) {
    config.transport.merges[stream.key] = {stream["merge"]["at"].text,
                                           stream["merge"]["from"].texts(),
                                           stream["mirror"]["at"].texts()};
  } else if (stream["mirror"]) {
    problems.add(
        stream["mirror"].line,
        fmt::format("streams.{}.mirror: a mirror copies a merged stream; add 'merge: {{at: SITE}}'",
                    stream.key));
  }
  if (config.memory_streams.contains(stream.key) &&
      (stream["merge"] || stream["acks"].text == "replicated")) {
    problems.add(
        stream.line,
        fmt::format("streams.{}: a memory queue can be neither merged nor replicated", stream.key));
  }
}

}  // namespace

std::vector<Option> link_options() {
  return {
      {.name = "from",
       .type = Type::name,
       .summary = "The site that the data comes from; any if not given."},
      {.name = "to", .type = Type::name, .summary = "The site that it goes to; any if not given."},
      {.name = "bandwidth",
       .type = Type::size,
       .summary = "Compressed bytes a second that a node there may pull, over all streams.",
       .required = true,
       .least = 1 * kib},
  };
}

std::vector<Option> tier_options() {
  const Option::Arity list = Option::Arity::list;
  return {
      {.name = "spool", .type = Type::section, .fields = with_retention({})},
      {.name = "merge",
       .type = Type::section,
       .fields =
           with_retention({{.name = "at",
                            .type = Type::name,
                            .summary = "The site whose merger makes one stream of all partitions.",
                            .required = true},
                           {.name = "from",
                            .type = Type::name,
                            .summary = "The sites that it takes; all if not given.",
                            .arity = list}})},
      {.name = "mirror",
       .type = Type::section,
       .fields = with_retention({{.name = "at",
                                  .type = Type::name,
                                  .summary = "The sites that keep a copy of the merged stream.",
                                  .arity = list,
                                  .required = true}})},
  };
}

std::vector<Option> health_options() {
  return {
      {.name = "window",
       .type = Type::duration,
       .summary = "What the broker's averages and slopes cover.",
       .fallback = "1m",
       .least = 2 * one_second,
       .most = 3600 * one_second},
      {.name = "fault_timeout",
       .type = Type::duration,
       .summary = "A member that has not pinged for this long is faulty.",
       .fallback = "4s",
       .least = 3 * one_second,
       .most = 3600 * one_second},
  };
}

std::vector<Option> autoscaler_options() {
  const std::vector<Option> cluster{
      {.name = "service",
       .type = Type::name,
       .summary = "That of its members.",
       .fallback = "weir"},
      {.name = "min",
       .type = Type::count,
       .summary = "The fewest members.",
       .fallback = "1",
       .least = 1},
      {.name = "max",
       .type = Type::count,
       .summary = "The most members.",
       .required = true,
       .least = 1,
       .most = 10'000},
      target("load_percent", "The target for a member, in percent of its processors; 0 for none.",
             "70"),
      target("memory_percent", "The target for a member, in percent of its memory.", std::nullopt),
      target("in_flight", "The target for a member, in requests that await their answer.",
             std::nullopt),
      {.name = "cool_down",
       .type = Type::duration,
       .summary = "The least time between a change of members and a change of size.",
       .fallback = "5m",
       .least = one_second},
      {.name = "start_timeout",
       .type = Type::duration,
       .summary = "A member that has not joined by then is removed.",
       .fallback = "5m",
       .least = one_second,
       .most = 1800 * one_second},
      {.name = "command",
       .summary = "A program and its arguments, run for each start and removal.",
       .arity = Option::Arity::list},
      {.name = "webhook",
       .summary = "Or a URL that each is posted to.",
       .check = check_webhook,
       .secret = true},
      flag_option("dry_run", "Decides and explains, and does nothing."),
  };
  return {{.name = "clusters",
           .type = Type::section,
           .arity = Option::Arity::map,
           .fallback = "{}",
           .fields = cluster}};
}

void read_mesh_settings(const Setting& root, Config& config, Problems& problems) {
  config.transport.given = !config.text.empty();
  for (const Setting& stream : root["streams"].items) read_tiers(stream, config, problems);
  for (const Setting& link : root["links"].items)
    config.transport.limits.push_back(
        {link["from"].text, link["to"].text, link["bandwidth"].number});
  config.health = {root["health"]["window"].duration(), root["health"]["fault_timeout"].duration()};
  for (const Setting& cluster : root["autoscaler"]["clusters"].items) {
    const ScalingPolicy& policy = config.scaling.emplace_back(ScalingPolicy{
        cluster.key, cluster["service"].text, cluster["min"].number, cluster["max"].number,
        cluster["load_percent"].number, cluster["memory_percent"].number,
        cluster["in_flight"].number, cluster["cool_down"].duration(),
        cluster["start_timeout"].duration(), cluster["dry_run"].flag(), cluster["command"].texts(),
        cluster["webhook"].text});
    const auto complain = [&](std::string_view what) {
      problems.add(cluster.line, fmt::format("autoscaler.clusters.{}: {}", cluster.key, what));
    };
    if (policy.min > policy.max) complain("min is above max");
    if (policy.load + policy.memory + policy.in_flight == 0)
      complain("give a target: load_percent, memory_percent or in_flight");
    if (!policy.command.empty() && !policy.webhook.empty())
      complain("give a command or a webhook, not both");
    if (policy.command.empty() && policy.webhook.empty() && !policy.dry_run) {
      complain("give a command or a webhook to act through, or 'dry_run: true'");
    }
  }
}

}  // namespace weir
