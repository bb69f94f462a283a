#include "nodes/http/topology.hpp"

#include <fmt/core.h>

#include "messages/base/text.hpp"
#include "messages/codecs/text/url.hpp"
#include "nodes/http/api.hpp"

namespace weir::http {
namespace {

using admin::Fact;
using admin::Row;

/// Prometheus's HTTP service discovery: each member's port of that name, by default "http".
std::string discovery(const Topology& topology, const std::string& port) {
  std::vector<Fact> groups;
  for (const auto& [name, member] : topology.members) {
    const Address address = member.address(port.empty() ? "http" : port);
    if (address.port == 0) continue;
    Row labels;
    for (const auto& [label, value] : {std::pair<const char*, std::string>{"member", name},
                                       {"service", member.service},
                                       {"cluster", member.cluster},
                                       {"site", member.site},
                                       {"state", std::string(name_of(member.state))},
                                       {"roles", join(member.roles, ",")}}) {
      labels.add(std::string("__meta_weir_") + label, Fact::of(value));
    }
    groups.push_back(Row()
                         .add("targets", Fact::list({Fact::of(address.text())}))
                         .add("labels", labels.fact())
                         .fact());
  }
  return Fact::list(groups).json;
}

}  // namespace

Response topology_of(Topology topology, const std::string& query) {
  const Parameters given = parameters_of(query);
  std::map<std::string, std::string> parameters(given.begin(), given.end());

  const std::vector<std::string> known{"format", "port", "service", "cluster", "site", "state"};
  for (const auto& [name, value] : parameters) {
    if (!contains(known, name))
      return {400, fmt::format("unknown parameter {}; {}\n", quote(name), suggest(name, known))};
  }
  const auto differs = [&](const char* name, std::string_view value) {
    return parameters.contains(name) && parameters[name] != value;
  };
  std::erase_if(topology.members, [&](const auto& entry) {
    const Member& member = entry.second;
    return differs("service", member.service) || differs("cluster", member.cluster) ||
           differs("site", member.site) || differs("state", name_of(member.state));
  });
  if (parameters["format"] == "prometheus")
    return {200, discovery(topology, parameters["port"]) + '\n', json_type};
  if (!parameters["format"].empty()) return {400, "the only other format is 'prometheus'\n"};
  return {200, body_to_json({EventType::complete_topology, std::move(topology)}) + '\n', json_type};
}

}  // namespace weir::http
