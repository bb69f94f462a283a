#include "nodes/http/routes.hpp"

#include <fmt/core.h>

#include "actors/store/stores.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/text/url.hpp"
#include "nodes/http/api.hpp"
#include "nodes/http/console.hpp"
#include "nodes/http/logsql/routes.hpp"
#include "nodes/http/pipes.hpp"
#include "nodes/http/prometheus/envelope.hpp"
#include "nodes/http/prometheus/routes.hpp"
#include "nodes/http/prometheus/rules.hpp"
#include "nodes/http/topology.hpp"

namespace weir::http {
namespace {

/// Another port of this machine is another origin too.
bool is_from_other_origin(const Request& request) {
  if (!request.fetch_site.empty())
    return request.fetch_site != "same-origin" && request.fetch_site != "none";
  return !request.origin.empty() &&
         !to_lower(request.origin).ends_with("://" + to_lower(request.host));
}

/// How a route is called.
enum class Takes : uint8_t { get, get_or_form, posted_body };

struct ApiRoute {
  std::string_view prefix;
  std::optional<Right> right;
  void (*serve)(const ApiCall&, Reply<Response>);
  Response (*refusal)(const Error&) = json_refusal;
  Takes takes = Takes::get;
};

/// The first that fits.
constexpr std::array api_routes{
    ApiRoute{"/api/v1/write", Right::publish, serve_pipes, plain_refusal, Takes::posted_body},
    ApiRoute{"/jaeger/api/v3/", Right::consume, serve_jaeger_v3, jaeger_v3_refusal},
    ApiRoute{"/jaeger/api/", Right::consume, serve_jaeger, jaeger_refusal},
    ApiRoute{"/api/v1/rules", Right::consume, prometheus::serve_rules, prometheus::refusal},
    ApiRoute{"/api/v1/alerts", Right::consume, prometheus::serve_alerts, prometheus::refusal},
    ApiRoute{"/api/v1/", Right::consume, prometheus::serve_metrics, prometheus::refusal,
             Takes::get_or_form},
    ApiRoute{"/api/mesh/", Right::admin, serve_mesh},
    ApiRoute{"/api/tail/", Right::consume, serve_tail},
    ApiRoute{"/api/session", std::nullopt, serve_session},
    ApiRoute{"/api/traces", Right::consume, serve_traces},
    ApiRoute{"/api/", Right::consume, serve_report},
    ApiRoute{"/select/logsql/", Right::consume, serve_logsql, plain_refusal, Takes::get_or_form},
};

const ApiRoute* route_of(const Request& request) {
  const auto* const found = std::ranges::find_if(
      api_routes, [&](const ApiRoute& route) { return request.path.starts_with(route.prefix); });
  return found == api_routes.end() ? nullptr : found;
}

Response refusal_of(const Request& request, unsigned status, const std::string& cause) {
  const ApiRoute* route = route_of(request);
  Response response = (route != nullptr ? route->refusal : plain_refusal)({Code::denied, cause});
  response.status = status;
  if (route != nullptr && route->takes != Takes::get)
    response.allow = route->takes == Takes::posted_body ? "POST" : response.allow + ", POST";
  return response;
}

std::optional<Response> refusal_of_method(const Request& request, Takes takes) {
  const bool is_post = request.method == "POST";
  if (takes == Takes::posted_body)
    return is_post ? std::nullopt : std::optional(refusal_of(request, 405, "only POST is allowed"));
  if (request.method == "GET") return std::nullopt;
  if (takes == Takes::get) return refusal_of(request, 405, "only GET is allowed");
  if (!is_post) return refusal_of(request, 405, "only GET and POST are allowed");
  if (request.body.empty() || request.content_type == "application/x-www-form-urlencoded")
    return std::nullopt;
  return refusal_of(request, 415, "the body must be application/x-www-form-urlencoded");
}

Reply<Response> kept_private(Reply<Response> done) {
  return converting<Response>(std::move(done), [](Response response) {
    response.headers += "Cache-Control: no-store\r\nCross-Origin-Resource-Policy: same-origin\r\n";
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
  const std::vector<std::string> paths{"/",        "/live",     "/ready", "/health",
                                       "/metrics", "/topology", "/tenant"};
  auto asset = asset_at(request.path);
  const ApiRoute* route = route_of(request);
  if (!asset && route == nullptr && !contains(paths, request.path))
    return done(Response{404, "not found; there are " + join(paths, ", ") +
                                  ", /api/REPORT, /api/v1/query, /select/logsql/query\n"});
  if (auto refused = refusal_of_method(request, route != nullptr ? route->takes : Takes::get))
    return done(std::move(*refused));
  if (asset) return done(std::move(*asset));
  if (request.path == "/live") return done(Response{200, "live\n"});
  // Grafana's plugin for VictoriaLogs tests its connection with /health.
  if (request.path == "/ready" || request.path == "/health") return done(readiness());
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
  if (const ApiRoute* route = route_of(request)) {
    const auto principal = authorizer.check(credential, route->right);
    if (!principal) return refuse(principal.error());
    const bool has_form = route->takes == Takes::get_or_form && request.method == "POST";
    const std::string form = has_form ? request.body + '&' : "";
    return route->serve(
        {*this, request, credential, *tenant, principal->admin,
         request.path.substr(route->prefix.size()), parameters_of(form + request.query)},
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
