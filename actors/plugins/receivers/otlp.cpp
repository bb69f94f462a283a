#include <fmt/core.h>

#include "actors/plugins/receivers/grpc_endpoints.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/protobuf/proto_json.hpp"

namespace weir {
namespace {

constexpr const char* json_type = "application/json";
constexpr const char* protobuf_type = "application/x-protobuf";

http::Response read_export(const otlp::Signal& signal, const http::Request& request,
                           RequestEvents& events) {
  const bool json = request.content_type == json_type;
  if (!json && request.content_type != protobuf_type &&
      request.content_type != "application/protobuf")
    return {415, fmt::format("the content type {} is neither {} nor {}",
                             quote(request.content_type), protobuf_type, json_type)};
  std::string warning;
  const auto converted =
      json ? proto::from_json(request.body, signal.request(), &warning) : std::string();
  if (!converted) return {400, converted.error().message};
  // Unknown members are skipped, so another signal's JSON would pass for an empty request.
  for (const otlp::Signal& other : otlp::signals) {
    if (json && converted->empty() && &other != &signal &&
        !proto::from_json(request.body, other.request()).value_or("").empty())
      return {400, fmt::format("this is a request for {}", other.path)};
  }
  if (const auto split = otlp::split(signal, json ? *converted : request.body, events); !split)
    return {400, split.error().message};
  std::string response = otlp::response_to(events);
  // A partial success that rejects nothing is OTLP's warning.
  if (response.empty() && !warning.empty()) response = proto::wrap(1, proto::wrap(2, warning));
  return {200, json ? proto::to_json(response, signal.response()) : response, request.content_type};
}

void format_otlp_refusal(std::string_view request_type, http::Response& refusal) {
  static const std::map<unsigned, GrpcCode> codes{{401, GrpcCode::unauthenticated},
                                                  {403, GrpcCode::permission_denied},
                                                  {413, GrpcCode::resource_exhausted},
                                                  {503, GrpcCode::unavailable}};
  const GrpcCode code =
      codes.contains(refusal.status) ? codes.at(refusal.status) : GrpcCode::invalid_argument;
  const std::string status = GrpcStatus{code, refusal.body}.encoded();
  refusal.body =
      request_type == json_type ? proto::to_json(status, otlp::schema()["Failure"]) : status;
  refusal.content_type = request_type == json_type ? json_type : protobuf_type;
}

void serve(const otlp::Signal& signal, const std::shared_ptr<InboundCall>& call) {
  call->read([&signal, call](const GrpcMessage& request) {
    if (!request)
      return call->refuse(
          {Code::invalid, "the call has no message, or one over the size limit (max_size)"});
    RequestEvents events = call->ingress().new_events();
    if (const auto split = otlp::split(signal, *request, events); !split)
      return call->refuse(split.error());
    call->store_and_answer(events, otlp::response_to(events));
  });
}

std::vector<std::string> otlp_kinds(const Setting& options) { return options["kinds"].texts(); }

Result<ActorSpec> make_otlp(const GathererPlan& plan, Wiring& wiring) {
  PipeBinding binding;
  for (const otlp::Signal& signal : otlp::signals) {
    if (!contains(otlp_kinds(plan.pipe.gatherer), name_of(signal.kind))) continue;
    binding.http.push_back({std::string(signal.path),
                            std::bind_front(read_export, std::cref(signal)), format_otlp_refusal});
    binding.grpc.push_back(otlp_endpoint(signal));
  }
  return receive_from("", plan, wiring, std::move(binding));
}

}  // namespace

GrpcEndpoint otlp_endpoint(const otlp::Signal& signal) {
  return {.method = std::string(signal.method),
          .serve = std::bind_front(serve, std::cref(signal)),
          .unary = true};
}

Plugin otlp_gatherer() {
  return {
      {.role = PluginRole::gatherer,
       .name = "otlp",
       .summary = "Takes OpenTelemetry's traces, logs and metrics over gRPC, and over HTTP as "
                  "protobuf or JSON. Each span, log record and data point is an event.",
       .options = {servers_option(), choice_option("kinds", "The signals that it takes.",
                                                   "[log, metric, span]", {"log", "metric", "span"})
                                         .list()},
       .kinds_with = otlp_kinds,
       .servers = {"grpc", "http"}},
      GathererMaker(make_otlp)};
}

}  // namespace weir
