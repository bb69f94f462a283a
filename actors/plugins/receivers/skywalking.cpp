#include "actors/plugins/common/clients.hpp"
#include "actors/plugins/receivers/grpc_endpoints.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/json/json.hpp"
#include "messages/codecs/json/json_reader.hpp"
#include "messages/codecs/protobuf/proto_json.hpp"

namespace weir {
namespace {

using Mode = skywalking::Method::Mode;

constexpr const char* otlp_metrics = "otlp_metrics";

std::vector<std::string> signal_names() {
  std::vector<std::string> names;
  for (const skywalking::Method& method : skywalking::methods()) {
    if (!contains(names, method.signal)) names.emplace_back(method.signal);
  }
  names.emplace_back(otlp_metrics);
  return names;
}

bool takes(const Setting& options, std::string_view signal) {
  return !options["signals"] || contains(options["signals"].texts(), signal);
}

std::vector<std::string> skywalking_kinds(const Setting& options) {
  std::vector<std::string> kinds;
  for (const skywalking::Method& method : skywalking::methods()) {
    if (takes(options, method.signal) && !method.encoding.empty())
      kinds.emplace_back(name_of(skywalking::record_of(method.encoding)->kind));
  }
  if (takes(options, otlp_metrics)) kinds.emplace_back(name_of(EventKind::metric));
  return kinds;
}

/// A message or a list of them in JSON, or one in protobuf.
Result<> take_body(std::string_view encoding, const http::Request& request, RequestEvents& events) {
  skywalking::CallDecoder conversation(encoding, Mode::stream);
  if (request.content_type != "application/json" ||
      (request.path != "/v3/logs" && encoding == skywalking::log_encoding &&
       !check_json(request.body)))
    return conversation.take(request.body, events);
  const proto::Definition& definition =
      skywalking::schema()[std::string(skywalking::record_of(encoding)->definition)];
  return for_each_json_item(request.body, [&](std::string_view item) -> Result<> {
    WEIR_LET(message, proto::from_json(item, definition));
    return conversation.take(message, events);
  });
}

HttpEndpoint http_endpoint(std::string path, std::string_view encoding, const char* success) {
  const auto read = [encoding, success](const http::Request& request,
                                        RequestEvents& events) -> http::Response {
    if (const auto taken = take_body(encoding, request, events); !taken)
      return {400, taken.error().message};
    return events.rejected() > 0 ? http::Response{413, events.reason()}
                                 : http::Response{200, success, "application/json"};
  };
  const auto format_refusal = [](std::string_view /*type*/, http::Response& refusal) {
    std::string json = R"({"status":"failing","msg":)";
    put_json_string(json, refusal.body);
    refusal.body = json + '}';
    refusal.content_type = "application/json";
  };
  return {std::move(path), read, format_refusal};
}

/// Satellite's path for logs, and those of OAP's own HTTP interface.
std::vector<HttpEndpoint> http_endpoints(const Setting& options) {
  using namespace skywalking;
  std::vector<HttpEndpoint> all;
  if (takes(options, "log"))
    all.push_back(
        http_endpoint(options["log_path"].text, log_encoding, R"({"status":"success","msg":""})"));
  for (const auto& [path, encoding] : {std::pair{"/v3/logs", log_encoding},
                                       {"/v3/segment", segment_encoding},
                                       {"/v3/segments", segment_encoding},
                                       {"/v3/management/reportProperties", properties_encoding},
                                       {"/v3/management/keepAlive", ping_encoding}}) {
    if (takes(options, method_of(encoding)->signal) && options["log_path"].text != path)
      all.push_back(http_endpoint(path, encoding, "{}"));
  }
  return all;
}

const Setting* upstream_of(const PipeConfig& pipe) {
  for (const SenderConfig& sender : pipe.senders) {
    const auto found = std::ranges::find(sender.forwarders, "skywalking", &Setting::type);
    if (found != sender.forwarders.end()) return &*found;
  }
  return nullptr;
}

Result<ActorSpec> make_skywalking(const GathererPlan& plan, Wiring& wiring) {
  const Setting& options = plan.pipe.gatherer;
  PipeBinding binding{.http = http_endpoints(options)};
  std::optional<Ref<GrpcClient>> upstream;
  if (const Setting* forwarder = upstream_of(plan.pipe)) {
    WEIR_LET(client, oap_client(*forwarder, wiring));
    upstream = client;
    binding.fingerprint = forwarder->fingerprint();
  }
  for (const skywalking::Method& method : skywalking::methods()) {
    if (!takes(options, method.signal)) continue;
    binding.grpc.push_back({method.path,
                            std::bind_front(serve_skywalking_call, std::cref(method), upstream),
                            upstream.has_value()});
  }
  if (takes(options, otlp_metrics))
    binding.grpc.push_back(otlp_endpoint(*otlp::signal_of(EventKind::metric)));
  return receive_from("", plan, wiring, std::move(binding));
}

}  // namespace

Plugin skywalking_gatherer() {
  return {
      {.role = PluginRole::gatherer,
       .name = "skywalking",
       .summary = "Takes what SkyWalking's agents and Envoy send. Calls that need the back "
                  "end's answer go straight to the pipe's first `skywalking` forwarder.",
       .options = {servers_option(),
                   choice_option("signals", "Those that it takes; by default all.", {},
                                 signal_names())
                       .list(),
                   text_option("log_path", "Where an `http` server takes a LogData in protobuf.",
                               "/logging")},
       .kinds_with = skywalking_kinds,
       .servers = {"grpc", "http"}},
      GathererMaker(make_skywalking)};
}

}  // namespace weir
