#include <fmt/core.h>

#include <atomic>

#include "actors/io/http/http_client.hpp"
#include "actors/plugins/receivers/pipe_binding.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/json/json.hpp"
#include "messages/codecs/json/json_scanner.hpp"
#include "messages/codecs/splunk/hec.hpp"

namespace weir {
namespace {

constexpr const char* hec_type = "application/json";

http::Response read_hec(bool is_raw, const std::shared_ptr<std::atomic<uint64_t>>& acks,
                        const http::Request& request, RequestEvents& events) {
  if (trim(request.body).empty()) return {400, R"({"text":"No data","code":5})", hec_type};
  splunk::Parameters parameters;
  for (const auto& [name, value] : parameters_of(request.query)) parameters[name] = value;
  if (is_raw) {
    splunk::split_raw(request.body, parameters, request.peer, events);
  } else if (const auto bad =
                 splunk::split_events(request.body, parameters, request.peer, events)) {
    events.reject(fmt::format("event {} is not a JSON object with 'event'", *bad));
    return {
        400,
        fmt::format(R"({{"text":"Invalid data format","code":6,"invalid-event-number":{}}})", *bad),
        hec_type};
  }
  const bool has_channel = !request.channel.empty() || parameters.contains("channel");
  return {200,
          fmt::format(R"({{"text":"Success","code":0{}}})",
                      has_channel ? fmt::format(R"(,"ackId":{})", (*acks)++) : ""),
          hec_type};
}

/// A request is answered only once it is on disk, so each id that a client has is acknowledged.
http::Response read_acks(const http::Request& request, RequestEvents& /*events*/) {
  std::string acks;
  std::string storage;
  JsonScanner json(request.body);
  json.members([&](std::string_view key) {
    if (key != "acks") return json.skip();
    json.items([&] {
      put_json_string(acks += acks.empty() ? "" : ",", to_text(json.value(storage).value_or("")));
      acks += ":true";
    });
  });
  if (const Result<> read = json.finish(); !read) return {400, read.error().message};
  return {200, R"({"acks":{)" + acks + "}}", hec_type};
}

void format_hec_refusal(std::string_view /*request_type*/, http::Response& refusal) {
  if (std::exchange(refusal.content_type, hec_type) == hec_type) return;
  // Splunk's codes for a token that is missing, one that is wrong, and bad data.
  const int code = refusal.status == 401 ? 2 : refusal.status == 403 ? 4 : 6;
  std::string body = R"({"text":)";
  put_json_string(body, refusal.body);
  refusal.body = body + fmt::format(R"(,"code":{}}})", code);
}

/// Docker's driver asks with OPTIONS before it starts a container.
std::optional<http::Response> say_healthy(const http::Request& request) {
  if (!request.path.starts_with("/services/collector/health") &&
      !(request.method == "OPTIONS" && request.path.starts_with("/services/collector")))
    return std::nullopt;
  return http::Response{200, R"({"text":"HEC is healthy","code":17})", hec_type};
}

std::vector<HttpEndpoint> hec_endpoints(const Setting& /*options*/) {
  // They start anywhere, so that those from before a restart are not given again.
  const auto acks = std::make_shared<std::atomic<uint64_t>>(SystemRandom().below(1U << 30U));
  std::vector<HttpEndpoint> endpoints;
  for (const std::string_view ending :
       {"", "/", "/event", "/event/1.0", "/raw", "/raw/1.0", "/ack"}) {
    endpoints.push_back({.path = "/services/collector" + std::string(ending),
                         .read = std::bind_front(read_hec, ending.starts_with("/raw"), acks),
                         .format_refusal = format_hec_refusal,
                         .stores_the_rest = true,
                         .is_for_agents = true});
  }
  endpoints.back().read = read_acks;
  endpoints.back().converse = say_healthy;
  return endpoints;
}

}  // namespace

Plugin splunk_hec_gatherer() {
  return http_receiver({.name = "splunk_hec",
                        .summary = "Takes events, raw lines and metrics as Splunk's HTTP Event "
                                   "Collector does, below `/services/collector`.",
                        .kinds = {"log", "metric"}},
                       hec_endpoints);
}

}  // namespace weir
