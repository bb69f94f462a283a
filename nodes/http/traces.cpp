#include "actors/io/http/http_client.hpp"
#include "messages/codecs/text/url.hpp"
#include "nodes/http/api.hpp"
#include "nodes/query/jaeger/jaeger.hpp"
#include "nodes/query/traces/trace_runner.hpp"

namespace weir::http {
namespace {

void serve_about_traces(const ApiCall& call, std::string view,
                        decltype(&apm::TraceRunner::list) ask, Response (*refusal)(const Error&),
                        Reply<Response> done) {
  apm::Request request{std::move(view), call.parameters, call.tenant, true};
  if (const auto chosen = request.choose_tenant(call.is_admin); !chosen)
    return done(refusal(chosen.error()));
  const auto respond = [](apm::Answer answer) {
    return json_response(std::move(answer.text), answer.warning);
  };
  std::invoke(ask, apm::TraceRunner{call.routes.searches, call.routes.queries}, std::move(request),
              apm::Patience{call.request.wanted},
              responding<apm::Answer>(std::move(done), respond, refusal));
}

Response refusal_in(decltype(jaeger::refusal) form, const Error& error) {
  const unsigned status = plain_refusal(error).status;
  // The router gives a caller that it denies one of several statuses.
  return {status, form(error.code == Code::denied ? 0 : status, error.message), json_type};
}

}  // namespace

void serve_traces(const ApiCall& call, Reply<Response> done) {
  if (!call.path.empty())
    return done(json_refusal({Code::not_found, "one trace is at /api/trace/ID"}));
  serve_about_traces(call, "", &apm::TraceRunner::list, json_refusal, std::move(done));
}

void serve_jaeger(const ApiCall& call, Reply<Response> done) {
  serve_about_traces(call, url_decoded(call.path), &apm::TraceRunner::ask_jaeger, jaeger_refusal,
                     std::move(done));
}

void serve_jaeger_v3(const ApiCall& call, Reply<Response> done) {
  serve_about_traces(call, "v3/" + url_decoded(call.path), &apm::TraceRunner::ask_jaeger,
                     jaeger_v3_refusal, std::move(done));
}

Response jaeger_refusal(const Error& error) { return refusal_in(jaeger::refusal, error); }
Response jaeger_v3_refusal(const Error& error) { return refusal_in(jaeger::v3_refusal, error); }

}  // namespace weir::http
