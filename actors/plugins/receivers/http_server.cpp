#include <fmt/core.h>

#include "actors/plugins/common/snappy.hpp"
#include "actors/plugins/receivers/node_port.hpp"
#include "actors/plugins/receivers/request_server.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/compression.hpp"
#include "messages/codecs/text/binary_text.hpp"

namespace weir {
namespace {

struct Route {
  HttpEndpoint endpoint;
  Targets targets;
  std::shared_ptr<const PipeBinding> first;
};

using Routes = std::map<std::string, Route>;

Result<Routes> routes_of(const PipeBindings& bindings) {
  Routes routes;
  for (const auto& binding : bindings) {
    for (const HttpEndpoint& endpoint : binding->http) {
      Route& route = routes.try_emplace(endpoint.path, Route{endpoint, {}, binding}).first->second;
      route.targets.push_back(binding->target);
      if (route.first->pipe.gatherer.type() == binding->pipe.gatherer.type()) continue;
      return fail(Code::invalid,
                  "the pipes {} and {} take the path {} of one server, in different protocols",
                  route.first->pipe.name, binding->pipe.name, endpoint.path);
    }
  }
  return routes;
}

const Route* find_route(const Routes& routes, const std::string& path) {
  const auto exact = routes.find(path);
  const auto found =
      exact != routes.end()
          ? exact
          : std::ranges::find_if(routes, [&](const auto& one) { return fits(one.first, path); });
  return found == routes.end() ? nullptr : &found->second;
}

bool is_write(const http::Request& request) {
  return request.method == "POST" || request.method == "PUT";
}

/// Splunk's token, the password of Basic, or Elasticsearch's API key.
std::string agents_token_in(std::string_view authorization) {
  const std::string scheme = to_lower(take_until(authorization, ' '));
  const std::string_view given = trim(authorization);
  const std::string pair = scheme == "splunk" ? "" : from_base64(given).value_or("");
  const size_t colon = is_utf8(pair) ? pair.find(':') : std::string::npos;
  return colon == std::string::npos ? std::string(given) : pair.substr(colon + 1);
}

/// Clients throw away what gets a 500, so whatever is the node's own trouble is a 503.
http::Response refusal_of(const Error& cause, bool has_token) {
  return {cause.code != Code::denied ? 503U : has_token ? 403U : 401U, cause.message};
}

/// Returns the refusal, if it cannot.
std::optional<http::Response> inflate_body(http::Request& request, uint64_t max_bytes) {
  const std::string& encoding = request.content_encoding;
  if (encoding.empty() || encoding == "identity") return std::nullopt;
  if (!contains(std::array{"gzip", "x-gzip", "deflate", "zstd", "snappy"}, encoding))
    return http::Response{
        415, fmt::format("the content encoding {} is none of gzip, deflate, zstd and snappy",
                         quote(encoding))};
  auto body = encoding == "snappy"
                  ? inflate_snappy(request.body, max_bytes)
                  : inflate(encoding == "zstd" ? Compression::zstd : Compression::gzip,
                            std::move(request.body), max_bytes);
  if (!body && body.error().code == Code::full)
    return http::Response{413, body.error().message + " (max_size)"};
  if (!body)
    return http::Response{400, fmt::format("it is not {}: {}", encoding, body.error().message)};
  request.body = std::move(*body);
  return std::nullopt;
}

http::Response decode_request(const Ingress& ingress, const Route* route,
                              const Ingress::Client& client, http::Request& request,
                              RequestEvents& events) {
  // Any page that the operator opens could otherwise write to a port on loopback.
  if (!request.origin.empty()) return {403, "requests from web pages are not taken"};
  if (route == nullptr) return {404, fmt::format("no pipe takes the path {}", quote(request.path))};
  if (!is_write(request))
    return {.status = 405, .body = "it takes POST and PUT", .allow = "POST, PUT"};
  if (const auto allowed = ingress.admit(client, route->targets); !allowed)
    return refusal_of(allowed.error(), !request.token.empty());
  if (request.content_encoding.empty() && request.content_type != "application/json")
    request.content_encoding = route->endpoint.usual_encoding;
  if (auto refusal = inflate_body(request, ingress.rules().max_request_bytes))
    return std::move(*refusal);
  http::Response response = route->endpoint.read(request, events);
  return events.overflowed() ? http::Response{413, RequestEvents::overflow_reason} : response;
}

/// Tries an agent's request until the server is there and has room, or the agent has gone.
void hold(const http::Handler& handler, const std::shared_ptr<const http::Request>& request,
          Reply<http::Response> done) {
  handler(*request, Reply<http::Response>([handler, request, done = std::move(done)](
                                              Result<http::Response> outcome) mutable {
    if (outcome && outcome->status != 503) return done(std::move(outcome));
    // Each try may decode it again.
    done(http::Response{
        .status = http::Response::not_yet,
        .more = std::bind_front(hold, handler, request),
        .pause = std::min<Duration>(100ms + request->body.size() * Duration(500), 2s)});
  }));
}

void serve_request(const IngressPtr& ingress, const std::shared_ptr<const Routes>& routes,
                   http::Request request, Reply<http::Response> done) {
  const Route* route = find_route(*routes, request.path);
  for (const auto& [path, other] : *routes) {
    if ((route != nullptr && is_write(request)) || !other.endpoint.converse) continue;
    if (auto response = other.endpoint.converse(request)) return done(std::move(*response));
  }
  const bool is_for_agents = route != nullptr && route->endpoint.is_for_agents;
  if (is_for_agents && request.token.empty())
    request.token = agents_token_in(request.authorization);
  const Ingress::Client client{Credential::of(request.token), request.host, request.peer};
  RequestEvents events = ingress->new_events();
  http::Response response = decode_request(*ingress, route, client, request, events);
  const bool decoded =
      response.status < 300 ||
      (response.status == 400 && route->endpoint.stores_the_rest && events.rejected() > 0);
  Reply<> answer([ingress, routes, route, is_for_agents, peer = client.peer,
                  type = request.content_type, response = std::move(response),
                  done = std::move(done)](const Result<>& stored) mutable {
    if (!stored) response = refusal_of(stored.error(), true);
    if (is_for_agents && response.status == 503) {
      ingress->probe().error({Code::full, "holds a request from " + peer + ": " + response.body});
      return done(std::move(response));
    }
    if (response.status >= 300) {
      ingress->note_refusal(peer, {Code::invalid, response.body});
      route && route->endpoint.format_refusal ? route->endpoint.format_refusal(type, response)
                                              : response.body.push_back('\n');
    }
    // Some agents send their password only when they are asked for it.
    if (is_for_agents && response.status == 401)
      response.headers += "WWW-Authenticate: Basic realm=\"weir\"\r\n";
    done(std::move(response));
  });
  decoded ? ingress->store(client, route->targets, events, std::move(answer)) : answer({});
}

using Paths = Watched<std::vector<std::string>>;

std::vector<std::string> agents_paths(const Routes& routes) {
  std::vector<std::string> paths = keys_of(routes);
  std::erase_if(paths, [&](const auto& path) { return !routes.at(path).endpoint.is_for_agents; });
  return paths;
}

class HttpServer final : public RequestServer {
 public:
  /// The port outlives a reload, takes requests before the actor runs, and holds those for `held`.
  HttpServer(Context& context, Settings settings, Routes routes, const Paths& held)
      : RequestServer(context, std::move(settings)),
        routes_(std::make_shared<Routes>(std::move(routes))) {
    held.set(agents_paths(*routes_));
  }

  void handle(http::Request request, Reply<http::Response> done) {
    const uint64_t bytes = request.body.size();
    decode(bytes, serve_request, routes_, std::move(request), std::move(done));
  }

 private:
  std::shared_ptr<const Routes> routes_;
};

Result<ActorSpec> make_http_server(const ServerPlan& plan, Wiring& wiring) {
  WEIR_LET(routes, routes_of(plan.bindings));
  WEIR_LET(held_paths, wiring.retain<Paths>("held:" + plan.name, [&all = routes] {
    auto fresh = std::make_shared<Paths>();
    fresh->set(agents_paths(all));
    return fresh;
  }));
  const auto handler = [held = held_paths,
                        server = http::Handler(handler_of(plan, wiring, &HttpServer::handle))](
                           http::Request request, Reply<http::Response> done) {
    const auto is_its = [&](const std::string& path) { return fits(path, request.path); };
    std::ranges::any_of(*held->get(), is_its)
        ? hold(server, std::make_shared<const http::Request>(std::move(request)), std::move(done))
        : server(std::move(request), std::move(done));
  };
  const auto sessions = plan.options["listen"] ? http::sessions_of(handler) : nullptr;
  WEIR_LET(settings, RequestServer::Settings::of(plan, wiring, true, sessions));
  return ActorSpec{.fingerprint = settings.fingerprint,
                   .factory = factory_of<HttpServer>(settings, routes, *held_paths)};
}

}  // namespace

void hand_to_pipes(Directory& directory, http::Request request, Reply<http::Response> done) {
  const auto cell = directory.find("/servers/http:" + node_port_address().text());
  // A reload or a drain can be the cause, and a client throws away what gets a 404.
  if (!cell) {
    return done(http::Response{
        503, fmt::format("no pipe takes {} on this port now; that needs a gatherer with neither "
                         "'listen' nor 'server'\n",
                         quote(request.path))});
  }
  Ref<HttpServer>(cell).tell(&HttpServer::handle, std::move(request), std::move(done));
}

Plugin http_server() {
  return {{.role = PluginRole::server,
           .name = "http",
           .summary = "An HTTP/1.1 port for the gatherers that speak HTTP. Every pipe that takes a "
                      "path gets all that is sent to it.",
           .options = shared_server_options()},
          ServerMaker(make_http_server)};
}

}  // namespace weir
