#include "sim/fuzz/node_trial.hpp"

#include "config/config.hpp"
#include "messages/codecs/batch.hpp"
#include "nodes/assembly/plugin_table.hpp"
#include "sim/fuzz/rpc_trial.hpp"

namespace weir::fuzz {
namespace {

constexpr const char* pipes_sample = R"(
node: {memory: 128MiB}
servers:
  web: {type: http, listen: "${ADDRESS:-127.0.0.1:4318}"}
pipes:
  app:
    gatherer: {type: tcp, listen: "127.0.0.1:5170", parser: [logfmt, timestamp]}
    queue: {max_size: 1GiB, partitions: 2}
    senders:
      archive: &sender
        filters: [{type: drop, when: 'body contains "healthz" and not attributes.n > 3'}]
        batch: {max_size: 1MiB, max_wait: 100ms}
        forwarders: [{type: file, path: out.log}]
        fallbacker: {type: dead_letter, max_attempts: 5}
  traces:
    gatherer: {type: otlp, server: web}
    senders: {reports: {forwarders: [apm]}}
)";

constexpr const char* mesh_sample = R"(
streams:
  clicks: {retention: 48h, acks: replicated, merge: {at: east, from: [a]}, mirror: {at: [west]}}
links: [{from: south, bandwidth: 20MB}]
tokens: {ops: {token: "${env:TOKEN}", rights: [admin]}}
apm: {retention: {minutes: 10m}}
autoscaler:
  clusters:
    collector.east: {min: 2, max: 8, load_percent: 70, command: [./scale.sh]}
)";

PayloadPtr sample_payload() {
  AttributeList attributes;
  attributes.add("text", std::string_view("a"));
  attributes.add("number", int64_t{-7});
  PayloadBuilder builder;
  builder.add({EventKind::log, Timestamp(1s), attributes.view(), "one"});
  builder.add({EventKind::metric, Timestamp(1h), {}, "two\nlines"});
  return builder.finish();
}

BatchPtr batch_of(const Payload& events) {
  return seal_batch(default_tenant, std::array{Run{{1, 2}, 3, events.count(), events.count()}},
                    events);
}

/// Whatever is taken must be safe to walk, and survive being stored.
std::string try_payload(const Payload& events) {
  uint32_t count = 0;
  bool well_formed = true;
  events.for_each([&](uint32_t index, const Event& event) {
    well_formed = well_formed && index == count++ && event.attributes.well_formed();
  });
  if (!well_formed || count != events.count()) return "a payload has the events that it counts";
  const auto stored = parse_batch(std::string(batch_of(events)->bytes()));
  const auto again = stored ? (*stored)->inflate().value_or(nullptr) : nullptr;
  return again && again->bytes() == events.bytes() ? "" : "a payload survives being stored";
}

/// A checksum covers the frame, so the input is also tried as a frame and as its content.
std::string try_batch(std::string_view input) {
  const auto inflated = [](const BatchPtr& batch) { return batch->inflate(); };
  for (const Result<PayloadPtr>& events :
       {parse_batch(std::string(input)).and_then(inflated), decompress(input, 1 * mib),
        Payload::parse(std::string(input))}) {
    if (!events && events.error().message.empty()) return "a refusal names its cause";
    if (std::string broken = events ? try_payload(**events) : ""; !broken.empty()) return broken;
  }
  return "";
}

std::string try_config(std::string_view yaml) {
  // That would read whatever file the input names.
  if (yaml.find("${file") != std::string_view::npos) return "";
  static const PluginCatalog catalog = catalog_of(builtin_plugins());
  const ConfigContext context{
      catalog, {}, [](const std::string& name) {
        return name == "TOKEN" ? std::optional<std::string>(std::in_place, 32, 'x') : std::nullopt;
      }};
  const auto config = parse_config(yaml, "trial", context);
  if (!config) {
    const bool is_clear =
        config.error().code == Code::invalid && config.error().message.starts_with("trial");
    return is_clear ? "" : "a refusal names the file";
  }
  // It hides their secrets, so that it cannot be run.
  if (!config->effective["tokens"].items.empty()) return "";
  const auto again = parse_config(config->effective.to_yaml(), "trial", context);
  return again && again->effective.to_yaml() == config->effective.to_yaml()
             ? ""
             : "what --effective prints is the same config";
}

}  // namespace

std::vector<Subject> node_subjects() {
  const PayloadPtr events = sample_payload();
  return {
      {"batch",
       "",
       {std::string(batch_of(*events)->bytes()), compress(*events), std::string(events->bytes())},
       try_batch},
      {"config", "", {pipes_sample, mesh_sample}, try_config},
      {"rpc", "", rpc_samples(compress(*events)), try_rpc}};
}

}  // namespace weir::fuzz
