#include "config/schema.hpp"

#include <algorithm>

#include "config/apm_settings.hpp"
#include "config/client_options.hpp"
#include "config/rules.hpp"
#include "messages/model/batch.hpp"

namespace weir {
namespace {

std::vector<Option> node_options() {
  return {
      size_option("memory", "The budget for all buffers and caches together.", "256MiB",
                  {64 * mib}),
      size_option("max_event_size", "A larger event is refused.", "8MiB",
                  {1 * kib, largest_event_bytes}),
      size_option("disk_reserve", "Input is refused while less than this is free.", "64MiB",
                  {8 * mib}),
      count_option("max_streams", "No stream is created beyond this many.", "10000",
                   {1, 1'000'000}),
      duration_option("dedup_horizon",
                      "How long a silent producer is remembered; at least its stream's retention.",
                      "7d", {1s}),
      duration_option("drain_timeout", "How long a stopping node goes on delivering.", "3s",
                      {0s, 1h}),
  };
}

std::vector<Option> mending_options() {
  return {
      size_option("scrub_rate", "The most that the scrub reads in a second.", "4MiB", {16 * kib}),
      duration_option("scrub_interval", "How often the scrub begins to read all streams.", "24h",
                      {1s, 3650 * 24h}),
      duration_option("timeout",
                      "How long readers wait at damaged events for a node that may have them and "
                      "does not answer.",
                      "5m", {1s, 3650 * 24h}),
  };
}

/// The keys that both a stream and a pipe's queue have.
std::vector<Option> storage_options() {
  return {
      duration_option("retention", "Older events are purged, unless a cursor holds them.", "48h",
                      {1s}),
      size_option("max_size", "The quota on this node, in compressed bytes.", "10GiB", {1 * kib}),
      count_option("partitions",
                   "Logs that are read side by side. A producer, connection or file stays on one.",
                   "1", {1, 64}),
      choice_option("acks",
                    "What an acknowledgement waits for. `written` skips the fsync, and a power cut "
                    "can then lose it. `replicated` also waits for a second machine's.",
                    "synced", {"synced", "written", "replicated"}),
  };
}

std::vector<Option> with_retention(std::vector<Option> options) {
  options.push_back(duration_option("retention", "In this tier, if not the stream's.", {}, {1s}));
  options.push_back(size_option("max_size", "In this tier, if not the stream's.", {}, {1 * kib}));
  return options;
}

std::vector<Option> stream_options() {
  std::vector<Option> options = storage_options();
  options.insert(
      options.end(),
      {section_option("spool", {}, with_retention({})),
       section_option(
           "merge", {},
           with_retention(
               {name_option("at", "The site whose merger makes one stream of all partitions.",
                            mandatory),
                name_option("from", "The sites that it takes; all if not given.").list(),
                count_option("copies", "On that site's mergers, the primary among them.", "1",
                             {1, 9}),
                duration_option(
                    "replace_after",
                    "One of those that is down for so long is made anew on a spare merger.", "10m",
                    {1s})})),
       section_option(
           "mirror", {},
           with_retention(
               {name_option("at", "The sites that keep a copy of the merged stream.", mandatory)
                    .list()}))});
  return options;
}

std::vector<Option> failover_options() {
  return {
      address_option(
          "etcd", "Its members. With it, primaries and the broker are replaced without a command.",
          mandatory)
          .list(),
      duration_option("after", "How long a node may be silent, or a copy behind.", "5s",
                      {2s, 10min}),
      text_option("prefix", "Of the keys in etcd.", "/weir/"),
      text_option("user", ""),
      text_option("password", "").as_secret(),
      client_tls_option()};
}

std::vector<Option> queue_options() {
  std::vector<Option> options{
      choice_option(
          "type",
          "A `memory` queue is lost when the node stops; its `max_size` is 16MiB unless given.",
          "disk", {"disk", "memory"}),
      name_option("stream", "The stream's name, if not the pipe's."),
  };
  for (Option& option : storage_options()) {
    // What a queue leaves out comes from its stream.
    option.fallback.reset();
    options.push_back(std::move(option));
  }
  return options;
}

std::vector<Option> link_options() {
  return {
      name_option("from", "The site that the data comes from; any if not given."),
      name_option("to", "The site that it goes to; any if not given."),
      size_option("bandwidth",
                  "Compressed bytes a second that a node there may pull, over all streams.",
                  mandatory, {1 * kib}),
  };
}

std::vector<Option> health_options() {
  return {
      duration_option("window", "What the broker's averages and slopes cover.", "1m", {2s, 1h}),
      duration_option("fault_timeout", "A member that has not pinged for this long is faulty.",
                      "4s", {3s, 1h}),
  };
}

std::vector<Option> autoscaler_options() {
  const std::vector<Option> cluster{
      name_option("service", "That of its members.", "weir"),
      count_option("min", "The fewest members.", "1", {1}),
      count_option("max", "The most members.", mandatory, {1, 10'000}),
      count_option("load_percent",
                   "The target for a member, in percent of its processors; 0 for none.", "70"),
      count_option("memory_percent", "The target for a member, in percent of its memory."),
      count_option("in_flight", "The target for a member, in requests that await their answer."),
      duration_option("cool_down",
                      "The least time between a change of members and a change of size.", "5m",
                      {1s}),
      duration_option("start_timeout", "A member that has not joined by then is removed.", "5m",
                      {1s, 30min}),
      text_option("command", "A program and its arguments, run for each start and removal.").list(),
      text_option("webhook", "Or a URL that each is posted to.", {}, check_http_url).as_secret(),
      flag_option("dry_run", "Decides and explains, and does nothing."),
  };
  return {section_option("clusters", "{}", cluster).map()};
}

Result<> refuse_authority(std::string_view /*path*/) {
  return fail(Code::invalid,
              "this port knows its callers by their tokens and asks for no client certificate; "
              "remove 'ca'");
}

std::vector<Option> listener_options() {
  return {
      flag_option("open", "Lets anyone in, without a token."),
      server_tls_option(text_option("ca", "Refused: this port asks for no client certificate.", {},
                                    refuse_authority)),
  };
}

std::vector<Option> http_options() {
  std::vector<Option> options = listener_options();
  options.push_back(
      text_option("hosts", "Domain names under which callers without a token may reach it.")
          .list());
  return options;
}

std::vector<Option> token_options() {
  return {
      text_option("token", "The secret. Give it as `${file:PATH}` or `${VAR}`.", mandatory,
                  check_token)
          .as_secret(),
      choice_option("rights", "What it allows; `admin` includes the others.", mandatory,
                    {"publish", "consume", "metrics", "admin"})
          .list(),
  };
}

Option filters_option(std::string summary) {
  return plugin_option("filters", std::move(summary), "[]", PluginRole::filter).list();
}

std::vector<Option> sender_options() {
  const Option kinds = choice_option("kinds", "The kinds of event that it gets.",
                                     "[log, metric, span, tree, record]",
                                     {"log", "metric", "span", "tree", "record"})
                           .list();
  const std::vector<Option> batch{
      size_option("max_size", "The most that a forwarder gets at once, uncompressed.", "1MiB",
                  {1, 64 * mib}),
      duration_option("max_wait", "How long the first event waits for others.", "10ms", {0s, 1h}),
  };
  return {
      filters_option("Run after the queue, for this sender alone."),
      section_option("batch", "{}", batch),
      plugin_option("forwarders", "Where the events go.", mandatory, PluginRole::forwarder, {kinds})
          .list(),
      plugin_option("fallbacker", "What happens when a forwarder fails.", "retry",
                    PluginRole::fallbacker),
      choice_option(
          "when_behind",
          "`hold` makes a full stream refuse input; `skip` lets it purge what this sender "
          "has not had.",
          "hold", {"hold", "skip"}),
      choice_option("from", "Where a new sender starts in the queue.", "earliest",
                    {"earliest", "latest"}),
      choice_option("tenants",
                    "`all` adds each tenant's stream of the queue's name, with the attribute "
                    "`weir.tenant`. The `apm` forwarder gets those in any case.",
                    "default", {"default", "all"}),
  };
}

Result<> check_parsed_field(std::string_view field) {
  return fits("attributes.*", field) && !field.ends_with('.')
             ? Result<>()
             : fail(Code::invalid, "expected attributes.NAME");
}

std::vector<Option> pipe_options() {
  const std::vector<Option> place{
      choice_option("role", "Only on nodes with one of these roles.", {}, role_names()).list(),
      name_option("site", "Only at these sites.").list(),
      text_option("name", "Only on the nodes with these names.").list(),
  };
  return {
      section_option("place", {}, place),
      plugin_option(
          "gatherer", "Where the events come from.", mandatory, PluginRole::gatherer,
          {plugin_option(
               "parser", "Run in order, before the filters.", "[]", PluginRole::parser,
               {text_option("from",
                            "The attribute to read in place of the body, as `attributes.NAME`.", {},
                            check_parsed_field)})
               .list(),
           filters_option("Run once, before the queue: what they remove is never stored.")}),
      section_option("queue", "{}", queue_options()),
      section_option("senders", "{}", sender_options()).map(),
  };
}

std::vector<Option> test_options() {
  const std::vector<Option> expected{
      text_option("body", "The event's body. What is not given is not compared."),
      choice_option("kind", "", {}, {"log", "metric", "span", "tree", "record"}),
      text_option("time", "In RFC 3339.", {}, check_by<parse_timestamp>),
      text_option("attributes", "Some of its attributes.").map(),
      text_option("without", "Attributes that it must lack.").list(),
      name_option("stream", "Where it is routed to; such events come last.")};
  return {
      name_option("pipe", "Whose parsers and filters `weir test` runs.", mandatory),
      name_option("sender", "Whose filters then run too."),
      text_option("input", "Lines.", mandatory).list(),
      section_option("expect", "[]", expected).list(),
  };
}

}  // namespace

Result<> check_token(std::string_view token) {
  const auto is_visible = [](char c) { return c > ' ' && c <= '~'; };
  if (token.size() >= 16 && std::ranges::all_of(token, is_visible)) return {};
  return fail(Code::invalid, "a token needs at least 16 characters, all visible ASCII");
}

const std::vector<std::string>& role_names() {
  static const std::vector<std::string> names{"producer", "collector", "merger", "mirror",
                                              "consumer", "analyzer",  "broker"};
  return names;
}

const Option& config_schema() {
  static const Option peers =
      text_option("ca", "Authorities whose certificates make a node a peer.", mandatory);
  static const Option root = section_option(
      "", {},
      {
          section_option("node", "{}", node_options()),
          section_option("rpc", "{}", listener_options()),
          section_option("http", "{}", http_options()),
          section_option("cluster", "{}", {server_tls_option(peers)}),
          section_option("health", "{}", health_options()),
          section_option("failover", {}, failover_options()),
          section_option("mending", "{}", mending_options()),
          section_option("autoscaler", "{}", autoscaler_options()),
          section_option("tokens", "{}", token_options()).map(),
          section_option("streams", "{}", stream_options()).map(),
          section_option("links", "[]", link_options()).list(),
          plugin_option("servers", "Listeners that pipes share.", "{}", PluginRole::server).map(),
          section_option("apm", "{}", apm_options()),
          section_option("alerts", "{}", alerts::options()),
          section_option("tests", {}, test_options()).map(),
          section_option("pipes", "{}", pipe_options()).map(),
      });
  return root;
}

}  // namespace weir
