#include <fmt/core.h>

#include "config/import/fluent_bit_files.hpp"
#include "config/import/fluent_bit_plugins.hpp"
#include "messages/base/text.hpp"

namespace weir::importing {
namespace {

constexpr auto fluent_bit_alternatives = std::to_array<Alternative>({
    {"*.tls.verify", "Weir always checks certificates"},
    {"*list_key*", "Weir sends the other keys too; list them in a 'remove' filter"},
    {"*.k8s-logging.exclude", "Weir sends those pods' logs too; drop them by a label"},
    {"*.db*", "the pipe's queue keeps each file's offset"},
    {"*storage.*", "each pipe has a queue on disk, within its 'max_size'"},
    {"*buf*", "node.memory bounds all buffers"},
    {"*.retry_limit", "what fails is tried until it is delivered"},
    {"*.splunk_token", "list the token under 'tokens', with the right 'publish'"},
    {"*.processors*", "write them as filters"},
    {"services*", "a node's flags say where it listens, and it needs no tuning"},
});

/// Which of an input's events a filter or an output takes: nothing for none, or else a condition,
/// which is empty for all.
std::optional<std::string> share_of(const Block& stage, const std::string& tag) {
  const std::string match = stage["match"].text();
  const std::string pattern = stage["match_regex"].text();
  if (match == "*") return "";
  if (!tag.empty()) {
    // The rest of a tag such as "app.*" is a file's path or a unit's name.
    const size_t shared = std::min(tag.find('*'), match.find('*'));
    const bool may_fit = contains(tag, '*') && tag.substr(0, shared) == match.substr(0, shared);
    if (!pattern.empty() || (may_fit && !fits(match, tag)))
      stage.note(fmt::format("{} is left out for the tag {}: write its match as a condition",
                             stage.path(), quote(tag)));
    return pattern.empty() && fits(match, tag) ? std::optional<std::string>("") : std::nullopt;
  }
  return pattern.empty()
             ? fluent_bit::matching("attributes.fluent.tag", match, fluent_bit::Wildcards::of_tags)
             : "attributes.fluent.tag matches " + fluent_bit::literal_of(pattern);
}

YAML::Node senders_for(const Block& outputs, const YAML::Node& gatherer, const std::string& tag) {
  YAML::Node senders(YAML::NodeType::Map);
  for (const Block& output : outputs.items()) {
    const auto when = share_of(output, tag);
    if (!when) continue;
    YAML::Node sender(YAML::NodeType::Map);
    YAML::Node keep = plugin_of("keep");
    keep["when"] = *when;
    if (!when->empty()) sender["filters"].push_back(keep);
    const YAML::Node forwarder = fluent_bit::forwarder_of(output, gatherer, sender);
    if (forwarder.IsNull()) continue;
    sender["forwarders"].push_back(forwarder);
    senders[fresh_name(output["alias"].text(forwarder["type"].Scalar()), senders)] = sender;
  }
  // An event that nobody gets should at least be found.
  if (senders.size() == 0) senders["search"]["forwarders"] = list_of("apm");
  return senders;
}

Result<YAML::Node> translate_fluent_bit(const Block& root) {
  if (!root["inputs"])
    return fail(Code::invalid, "it has no inputs, so it is not a config of Fluent Bit's");
  root["parsers"].take();
  root["multiline_parsers"].take();
  YAML::Node servers(YAML::NodeType::Map);
  YAML::Node pipes(YAML::NodeType::Map);
  std::map<std::string, size_t> counts;
  for (const Block& input : root["inputs"].items()) {
    const std::string name = to_lower(input["name"].peek());
    const std::string own_tag = fmt::format("{}.{}", name, counts[name]++);
    const YAML::Node gatherer = fluent_bit::gatherer_of(input, root["parsers"], servers);
    if (gatherer.IsNull()) continue;
    // Forward's events bring their own, and those over HTTP have their path.
    const std::string tag = input["tag"].text(name == "forward" ? ""
                                              : name == "http"  ? "*"
                                                                : own_tag);
    for (const Block& filter : root["filters"].items()) {
      if (const auto when = share_of(filter, tag))
        fluent_bit::add_filter(filter, root["parsers"], *when, gatherer);
    }
    YAML::Node pipe = pipes[fresh_name(input["alias"].text(gatherer["type"].Scalar()), pipes)];
    pipe["gatherer"] = gatherer;
    pipe["senders"] = senders_for(root["outputs"], gatherer, tag);
  }
  YAML::Node config;
  if (servers.size() > 0) config["servers"] = servers;
  config["pipes"] = pipes;
  return config;
}

}  // namespace

Result<Imported> from_fluent_bit(std::string_view text, const std::string& file,
                                 const Variables& /*variables*/) {
  WEIR_LET(document, read_fluent_bit_files(text, file));
  return convert(document, {file}, fluent_bit_alternatives, translate_fluent_bit);
}

}  // namespace weir::importing
