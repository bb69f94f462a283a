#include <fmt/core.h>

#include "actors/plugins/receivers/http.hpp"
#include "actors/plugins/receivers/request_server.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/compression.hpp"

namespace weir {
namespace {

struct Route {
  HttpEndpoint endpoint;
  std::vector<const PipeBinding*> bindings;
};

using Routes = std::map<std::string, Route>;

Result<Routes> routes_of(const PipeBindings& bindings) {
  Routes routes;
  for (const auto& binding : bindings) {
    for (const HttpEndpoint& endpoint : binding->http) {
      auto& sharing = routes.try_emplace(endpoint.path, Route{endpoint}).first->second.bindings;
      sharing.push_back(binding.get());
      if (sharing.front()->pipe.gatherer.type() == binding->pipe.gatherer.type()) continue;
      return fail(
          Code::invalid,
          fmt::format("the pipes {} and {} take the path {} of one server, in different protocols",
                      sharing.front()->pipe.name, binding->pipe.name, endpoint.path));
    }
  }
  return routes;
}

/// Clients throw away what gets a 500, so whatever is the node's own trouble is a 503.
http::Response refusal_of(const Error& cause, bool has_token) {
  return {cause.code != Code::denied ? 503U : has_token ? 403U : 401U, cause.message};
}

class HttpServer final : public RequestServer {
 public:
  HttpServer(Context& context, Settings settings, std::shared_ptr<RetainedPort> port, Routes routes)
      : RequestServer(context, std::move(settings)),
        port_(std::move(port)),
        routes_(std::move(routes)) {
    port_->settings.set(this->settings().port);
  }

  void handle(http::Request request, Reply<http::Response> done) {
    const auto found = routes_.find(request.path);
    const Route* route = found == routes_.end() ? nullptr : &found->second;
    const Caller caller{Credential::of(request.token), request.host, request.peer};
    RequestEvents incoming = new_incoming();
    http::Response response = read(route, caller, request, incoming);
    auto answer = [this, route, caller, type = request.content_type,
                   done = std::move(done)](http::Response outcome) mutable {
      if (outcome.status != 200) {
        note_refusal(caller.peer, {Code::invalid, outcome.body});
        route != nullptr && route->endpoint.dress ? route->endpoint.dress(type, outcome)
                                                  : outcome.body.push_back('\n');
      }
      done(std::move(outcome));
    };
    if (response.status != 200) return answer(std::move(response));
    store(caller, route->bindings, incoming,
          reply([response = std::move(response),
                 answer = std::move(answer)](const Result<>& stored) mutable {
            answer(stored ? std::move(response) : refusal_of(stored.error(), true));
          }));
  }

 private:
  http::Response read(const Route* wanted, const Caller& caller, http::Request& request,
                      RequestEvents& incoming) const {
    // Any page that the operator opens could otherwise write to a port on loopback.
    if (!request.origin.empty()) return {403, "requests from web pages are not taken"};
    if (wanted == nullptr)
      return {404, fmt::format("no pipe takes the path {}", quote(request.path))};
    if (request.method != "POST" && request.method != "PUT")
      return {.status = 405, .body = "it takes POST and PUT", .allow = "POST, PUT"};
    const Result<> allowed = route(caller, wanted->bindings).and_then([&](const auto&) {
      return check_room(wanted->bindings);
    });
    if (!allowed) return refusal_of(allowed.error(), !request.token.empty());
    if (const std::string& encoding = request.content_encoding;
        !encoding.empty() && encoding != "identity") {
      if (!contains(std::array{"gzip", "x-gzip", "deflate", "zstd"}, encoding))
        return {415, fmt::format("the content encoding {} is none of gzip, deflate and zstd",
                                 quote(encoding))};
      auto body = inflate(encoding == "zstd" ? Compression::zstd : Compression::gzip,
                          std::move(request.body), settings().port.max_request_bytes);
      if (!body && body.error().code == Code::full)
        return {413, body.error().message + " (max_size)"};
      if (!body) return {400, fmt::format("it is not {}: {}", encoding, body.error().message)};
      request.body = std::move(*body);
    }
    http::Response response = wanted->endpoint.read(request, incoming);
    return incoming.overflowed()
               ? http::Response{413, "its events are too large together; send fewer at once"}
               : response;
  }

  std::shared_ptr<RetainedPort> port_;
  Routes routes_;
};

Result<ActorSpec> make_http_server(const ServerPlan& plan, Wiring& wiring) {
  WEIR_LET(settings, RequestServer::Settings::of(plan, wiring, true));
  WEIR_LET(routes, routes_of(settings.bindings));
  const auto handler = [server = server_of<HttpServer>(plan, wiring)](http::Request request,
                                                                      Reply<http::Response> done) {
    server.tell(&HttpServer::handle, std::move(request), std::move(done));
  };
  WEIR_LET(port, RetainedPort::of(plan, wiring, settings.port, http::sessions_of(handler)));
  return ActorSpec{.fingerprint = settings.fingerprint,
                   .factory = factory_of<HttpServer>(settings, port, routes)};
}

}  // namespace

Plugin http_server() {
  return {{.role = PluginRole::server,
           .name = "http",
           .summary = "An HTTP/1.1 port for `otlp`, `skywalking` and `http` gatherers. Every pipe "
                      "that takes a path gets all that is sent to it.",
           .options = shared_server_options()},
          ServerMaker(make_http_server)};
}

}  // namespace weir
