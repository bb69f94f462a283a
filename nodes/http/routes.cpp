#include "nodes/http/routes.hpp"

#include <fmt/core.h>

#include "actors/store/stores.hpp"
#include "messages/base/text.hpp"
#include "nodes/http/api.hpp"
#include "nodes/http/assets.hpp"

namespace weir::http {
namespace {

/// The page can reach nothing but its node, and no string can become markup or code in it.
constexpr std::string_view page_headers =
    "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'\r\n"
    "Cross-Origin-Opener-Policy: same-origin\r\n"
    "Cross-Origin-Resource-Policy: same-origin\r\n"
    "Referrer-Policy: no-referrer\r\n"
    "Cache-Control: no-cache\r\n";

const char* type_of(std::string_view name) {
  static const std::map<std::string_view, const char*> types{
      {"css", "text/css; charset=utf-8"},
      {"html", "text/html; charset=utf-8"},
      {"js", "text/javascript; charset=utf-8"},
      {"svg", "image/svg+xml"}};
  return types.at(name.substr(name.rfind('.') + 1));
}

/// The console's page at "/" and its files below "/console/". They are the same for all callers.
std::optional<Response> asset_at(std::string_view path) {
  constexpr std::string_view prefix = "/console/";
  if (path != "/" && !path.starts_with(prefix)) return std::nullopt;
  const std::string_view name = path == "/" ? "index.html" : path.substr(prefix.size());
  const auto found = std::ranges::find(console_assets(), name, &Asset::name);
  if (found == console_assets().end()) return std::nullopt;
  return Response{
      .body = std::string(found->content), .content_type = type_of(name), .headers = page_headers};
}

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

/// Another port of this machine is another origin too.
bool is_from_other_origin(const Request& request) {
  if (!request.fetch_site.empty())
    return request.fetch_site != "same-origin" && request.fetch_site != "none";
  return !request.origin.empty() &&
         !to_lower(request.origin).ends_with("://" + to_lower(request.host));
}

struct ApiRoute {
  std::string_view prefix;
  std::optional<Right> right;
  void (*serve)(const ApiCall&, Reply<Response>);
};

/// The first that fits.
constexpr std::array api_routes{ApiRoute{"/api/mesh/", Right::admin, serve_mesh},
                                ApiRoute{"/api/tail/", Right::consume, serve_tail},
                                ApiRoute{"/api/session", std::nullopt, serve_session},
                                ApiRoute{"/api/", Right::consume, serve_report}};

Response refusal_of(const Request& request, unsigned status, const std::string& cause) {
  if (!request.path.starts_with("/api/")) return {status, cause + '\n'};
  Response response = json_refusal({Code::denied, cause});
  response.status = status;
  return response;
}

Reply<Response> kept_private(Reply<Response> done) {
  return converting<Response>(std::move(done), [](Response response) {
    response.headers = "Cache-Control: no-store\r\nCross-Origin-Resource-Policy: same-origin\r\n";
    return response;
  });
}

}  // namespace

Response Routes::readiness() const {
  if (stopping) return {503, "stopping\n"};
  if (progress.get()->leaving) return {503, "draining\n"};
  const ActorStatus store = directory.at(std::string("/") + Stores::disk_name)->status();
  if (store.state != ActorState::running)
    return {503, fmt::format("the store is {}\n", name_of(store.state))};
  if (!store.problem.empty()) return {503, store.problem + '\n'};
  return {200, "ready\n"};
}

void Routes::operator()(const Request& request, Reply<Response> done) const {
  const std::vector<std::string> paths{"/", "/live", "/ready", "/metrics", "/topology", "/tenant"};
  auto asset = asset_at(request.path);
  if (!asset && !request.path.starts_with("/api/") && !contains(paths, request.path))
    return done(Response{404, "not found; there are " + join(paths, ", ") + ", /api/REPORT\n"});
  if (request.method != "GET") return done(refusal_of(request, 405, "only GET is allowed"));
  if (asset) return done(std::move(*asset));
  if (request.path == "/live") return done(Response{200, "live\n"});
  if (request.path == "/ready") return done(readiness());
  if (is_from_other_origin(request))
    return done(refusal_of(request, 403, "requests from other sites' pages are not taken"));
  serve_known_caller(request, kept_private(std::move(done)));
}

void Routes::serve_known_caller(const Request& request, Reply<Response> done) const {
  const Credential credential = Credential::of(request.token);
  const auto refuse = [&](const Error& error) {
    const unsigned status = error.code != Code::denied     ? 503U
                            : authorizer.check(credential) ? 403U
                                                           : 401U;
    done(refusal_of(request, status, error.message));
  };
  const auto tenant = authorizer.tenant_for(credential, request.host);
  if (!tenant) return refuse(tenant.error());
  if (const auto known = authorizer.check_host(credential, request.host); !known)
    return refuse(known.error());
  if (request.path == "/tenant") return admin.tenant(*tenant, answering(std::move(done)));
  for (const ApiRoute& route : api_routes) {
    if (!request.path.starts_with(route.prefix)) continue;
    const auto principal = authorizer.check(credential, route.right);
    if (!principal) return refuse(principal.error());
    return route.serve({*this, credential, *tenant, principal->admin,
                        request.path.substr(route.prefix.size()), parameters_of(request.query)},
                       std::move(done));
  }
  auto principal = authorizer.check(credential, Right::metrics);
  // A scraper finds its targets in the topology.
  if (!principal && request.path == "/topology")
    principal = authorizer.check(credential, Right::consume);
  if (!principal) return refuse(principal.error());
  if (principal->tenant != default_tenant)
    return refuse({Code::denied, request.path + " is not open to a tenant's token"});
  if (request.path == "/topology") return done(topology_of(*cluster.topology.get(), request.query));
  admin.metrics(converting<std::string>(std::move(done), [](const std::string& body) {
    return Response{200, body, "text/plain; version=0.0.4; charset=utf-8"};
  }));
}

}  // namespace weir::http
