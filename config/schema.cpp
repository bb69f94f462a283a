#include "config/schema.hpp"

#include <algorithm>

#include "config/apm_settings.hpp"
#include "config/mesh_settings.hpp"
#include "messages/model/batch.hpp"

namespace weir {
namespace {

using Arity = Option::Arity;
using Type = Option::Type;

std::vector<Option> node_options() {
  return {
      {.name = "memory",
       .type = Type::size,
       .summary = "The budget for all buffers and caches together.",
       .fallback = "256MiB",
       .least = 64 * mib},
      {.name = "max_event_size",
       .type = Type::size,
       .summary = "A larger event is refused.",
       .fallback = "8MiB",
       .least = 1 * kib,
       .most = largest_event_bytes},
      {.name = "disk_reserve",
       .type = Type::size,
       .summary = "Input is refused while less than this is free.",
       .fallback = "64MiB",
       .least = 8 * mib},
      {.name = "max_streams",
       .type = Type::count,
       .summary = "No stream is created beyond this many.",
       .fallback = "10000",
       .least = 1,
       .most = 1'000'000},
      {.name = "dedup_horizon",
       .type = Type::duration,
       .summary = "How long a silent producer is remembered; at least its stream's retention.",
       .fallback = "7d",
       .least = one_second},
      {.name = "drain_timeout",
       .type = Type::duration,
       .summary = "How long a stopping node goes on delivering.",
       .fallback = "3s",
       .most = 3600 * one_second},
  };
}

/// The keys that both a stream and a pipe's queue have.
std::vector<Option> storage_options() {
  return {
      {.name = "retention",
       .type = Type::duration,
       .summary = "Older events are purged, unless a cursor holds them.",
       .fallback = "48h",
       .least = one_second},
      {.name = "max_size",
       .type = Type::size,
       .summary = "The quota on this node, in compressed bytes.",
       .fallback = "10GiB",
       .least = 1 * kib},
      {.name = "partitions",
       .type = Type::count,
       .summary = "Logs that are read side by side. A producer, connection or file stays on one.",
       .fallback = "1",
       .least = 1,
       .most = 64},
      {.name = "acks",
       .type = Type::choice,
       .summary = "What an acknowledgement waits for. `written` skips the fsync, and a power cut "
                  "can then lose it. `replicated` also waits for a second machine's.",
       .fallback = "synced",
       .choices = {"synced", "written", "replicated"}},
  };
}

std::vector<Option> stream_options() {
  std::vector<Option> options = storage_options();
  for (Option& option : tier_options()) options.push_back(std::move(option));
  return options;
}

std::vector<Option> queue_options() {
  std::vector<Option> options{
      {.name = "type",
       .type = Type::choice,
       .summary =
           "A `memory` queue is lost when the node stops; its `max_size` is 16MiB unless given.",
       .fallback = "disk",
       .choices = {"disk", "memory"}},
      {.name = "stream", .type = Type::name, .summary = "The stream's name, if not the pipe's."},
  };
  for (Option& option : storage_options()) {
    // What a queue leaves out comes from its stream.
    option.fallback.reset();
    options.push_back(std::move(option));
  }
  return options;
}

Result<> refuse_authority(std::string_view /*path*/) {
  return fail(Code::invalid,
              "this port knows its callers by their tokens and asks for no client certificate; "
              "remove 'ca'");
}

Option tls_option(bool mutual) {
  return {.name = "tls",
          .type = Type::section,
          .fields = {
              {.name = "cert",
               .summary = "The certificate's PEM file, with any intermediates.",
               .required = true},
              {.name = "key", .summary = "Its key's PEM file.", .required = true},
              {.name = "ca",
               .summary = mutual ? "Authorities whose certificates make a node a peer."
                                 : "Refused: this port asks for no client certificate.",
               .required = mutual,
               .check = mutual ? nullptr : refuse_authority},
          }};
}

std::vector<Option> listener_options() {
  return {
      flag_option("open", "Lets anyone in, without a token."),
      tls_option(false),
  };
}

std::vector<Option> http_options() {
  std::vector<Option> options = listener_options();
  options.push_back({.name = "hosts",
                     .summary = "Domain names under which callers without a token may reach it.",
                     .arity = Arity::list});
  return options;
}

std::vector<Option> token_options() {
  return {
      {.name = "token",
       .summary = "The secret. Give it as `${file:PATH}` or `${VAR}`.",
       .required = true,
       .check = check_token,
       .secret = true},
      {.name = "rights",
       .type = Type::choice,
       .summary = "What it allows; `admin` includes the others.",
       .arity = Arity::list,
       .required = true,
       .choices = {"publish", "consume", "metrics", "admin"}},
  };
}

Option filters_option(std::string summary) {
  return {.name = "filters",
          .type = Type::plugin,
          .summary = std::move(summary),
          .arity = Arity::list,
          .fallback = "[]",
          .role = PluginRole::filter};
}

std::vector<Option> sender_options() {
  const Option kinds{.name = "kinds",
                     .type = Type::choice,
                     .summary = "The kinds of event that it gets.",
                     .arity = Arity::list,
                     .fallback = "[log, metric, span, tree, record]",
                     .choices = {"log", "metric", "span", "tree", "record"}};
  const std::vector<Option> batch{
      {.name = "max_size",
       .type = Type::size,
       .summary = "The most that a forwarder gets at once, uncompressed.",
       .fallback = "1MiB",
       .least = 1,
       .most = 64 * mib},
      {.name = "max_wait",
       .type = Type::duration,
       .summary = "How long the first event waits for others.",
       .fallback = "10ms",
       .most = 3600 * one_second},
  };
  return {
      filters_option("Run after the queue, for this sender alone."),
      {.name = "batch", .type = Type::section, .fallback = "{}", .fields = batch},
      {.name = "forwarders",
       .type = Type::plugin,
       .summary = "Where the events go.",
       .arity = Arity::list,
       .required = true,
       .fields = {kinds},
       .role = PluginRole::forwarder},
      {.name = "fallbacker",
       .type = Type::plugin,
       .summary = "What happens when a forwarder fails.",
       .fallback = "retry",
       .role = PluginRole::fallbacker},
      {.name = "when_behind",
       .type = Type::choice,
       .summary = "`hold` makes a full stream refuse input; `skip` lets it purge what this sender "
                  "has not had.",
       .fallback = "hold",
       .choices = {"hold", "skip"}},
      {.name = "from",
       .type = Type::choice,
       .summary = "Where a new sender starts in the queue.",
       .fallback = "earliest",
       .choices = {"earliest", "latest"}},
      {.name = "tenants",
       .type = Type::choice,
       .summary = "`all` adds each tenant's stream of the queue's name, with the attribute "
                  "`weir.tenant`. The `apm` forwarder gets those in any case.",
       .fallback = "default",
       .choices = {"default", "all"}},
  };
}

std::vector<Option> pipe_options() {
  const std::vector<Option> place{
      {.name = "role",
       .type = Type::choice,
       .summary = "Only on nodes with one of these roles.",
       .arity = Arity::list,
       .choices = role_names()},
      {.name = "site", .type = Type::name, .summary = "Only at these sites.", .arity = Arity::list},
      {.name = "name",
       .type = Type::text,
       .summary = "Only on the nodes with these names.",
       .arity = Arity::list},
  };
  return {
      {.name = "place", .type = Type::section, .fields = place},
      {.name = "gatherer",
       .type = Type::plugin,
       .summary = "Where the events come from.",
       .required = true,
       .fields = {{.name = "parser",
                   .type = Type::plugin,
                   .summary = "Run in order, before the filters.",
                   .arity = Arity::list,
                   .fallback = "[]",
                   .role = PluginRole::parser},
                  filters_option("Run once, before the queue: what they remove is never stored.")},
       .role = PluginRole::gatherer},
      {.name = "queue", .type = Type::section, .fallback = "{}", .fields = queue_options()},
      {.name = "senders",
       .type = Type::section,
       .arity = Arity::map,
       .fallback = "{}",
       .fields = sender_options()},
  };
}

std::vector<Option> test_options() {
  const std::vector<Option> expected{
      {.name = "body", .summary = "The event's body. What is not given is not compared."},
      {.name = "kind",
       .type = Type::choice,
       .choices = {"log", "metric", "span", "tree", "record"}},
      {.name = "time",
       .summary = "In RFC 3339.",
       .check = [](std::string_view text) { return parse_timestamp(text).map([](Timestamp) {}); }},
      {.name = "attributes", .summary = "Some of its attributes.", .arity = Arity::map},
      {.name = "without", .summary = "Attributes that it must lack.", .arity = Arity::list},
      {.name = "stream",
       .type = Type::name,
       .summary = "Where it is routed to; such events come last."}};
  return {
      {.name = "pipe",
       .type = Type::name,
       .summary = "Whose parsers and filters `weir test` runs.",
       .required = true},
      {.name = "sender", .type = Type::name, .summary = "Whose filters then run too."},
      {.name = "input", .summary = "Lines.", .arity = Arity::list, .required = true},
      {.name = "expect",
       .type = Type::section,
       .arity = Arity::list,
       .fallback = "[]",
       .fields = expected},
  };
}

}  // namespace

Result<> check_token(std::string_view token) {
  const auto is_visible = [](char c) { return c > ' ' && c <= '~'; };
  if (token.size() >= 16 && std::all_of(token.begin(), token.end(), is_visible)) return {};
  return fail(Code::invalid, "a token needs at least 16 characters, all visible ASCII");
}

const std::vector<std::string>& role_names() {
  static const std::vector<std::string> names{"producer", "collector", "merger", "mirror",
                                              "consumer", "analyzer",  "broker"};
  return names;
}

const Option& config_schema() {
  static const Option root{
      .type = Type::section,
      .fields = {
          {.name = "node", .type = Type::section, .fallback = "{}", .fields = node_options()},
          {.name = "rpc", .type = Type::section, .fallback = "{}", .fields = listener_options()},
          {.name = "http", .type = Type::section, .fallback = "{}", .fields = http_options()},
          {.name = "cluster",
           .type = Type::section,
           .fallback = "{}",
           .fields = {tls_option(true)}},
          {.name = "health", .type = Type::section, .fallback = "{}", .fields = health_options()},
          {.name = "autoscaler",
           .type = Type::section,
           .fallback = "{}",
           .fields = autoscaler_options()},
          {.name = "tokens",
           .type = Type::section,
           .arity = Arity::map,
           .fallback = "{}",
           .fields = token_options()},
          {.name = "streams",
           .type = Type::section,
           .arity = Arity::map,
           .fallback = "{}",
           .fields = stream_options()},
          {.name = "links",
           .type = Type::section,
           .arity = Arity::list,
           .fallback = "[]",
           .fields = link_options()},
          {.name = "servers",
           .type = Type::plugin,
           .summary = "Listeners that pipes share.",
           .arity = Arity::map,
           .fallback = "{}",
           .role = PluginRole::server},
          {.name = "apm", .type = Type::section, .fallback = "{}", .fields = apm_options()},
          {.name = "tests", .type = Type::section, .arity = Arity::map, .fields = test_options()},
          {.name = "pipes",
           .type = Type::section,
           .arity = Arity::map,
           .fallback = "{}",
           .fields = pipe_options()},
      }};
  return root;
}

}  // namespace weir
