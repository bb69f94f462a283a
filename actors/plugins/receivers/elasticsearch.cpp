#include <fmt/core.h>

#include "actors/io/http/http_client.hpp"
#include "actors/plugins/receivers/pipe_binding.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/elasticsearch/bulk.hpp"
#include "messages/codecs/json/json.hpp"
#include "messages/codecs/text/url.hpp"

namespace weir {
namespace {

/// The official clients refuse a server that lacks it.
constexpr const char* product_header = "X-Elastic-Product: Elasticsearch\r\n";

http::Response elastic_answer(std::string json, unsigned status = 200) {
  return {.status = status,
          .body = std::move(json),
          .content_type = "application/json",
          .headers = product_header};
}

/// Empty unless the path starts with one.
std::string index_in(std::string_view path) {
  take_until(path, '/');
  return path.starts_with('_') ? "" : url_decoded(take_until(path, '/'));
}

http::Response read_bulk(const http::Request& request, RequestEvents& events) {
  auto answer =
      elasticsearch::split_bulk(request.body, index_in(request.path), request.peer, events);
  if (answer) return elastic_answer(std::move(*answer));
  return {answer.error().code == Code::full ? 413U : 400U, answer.error().message};
}

http::Response read_document(const http::Request& request, RequestEvents& events) {
  return elastic_answer(
      elasticsearch::add_document(request.body, index_in(request.path), request.peer, events), 201);
}

void format_elastic_refusal(std::string_view /*request_type*/, http::Response& refusal) {
  const bool is_denied = refusal.status == 401 || refusal.status == 403;
  const char* type = is_denied ? "security_exception" : "illegal_argument_exception";
  refusal =
      elastic_answer(elasticsearch::error_of(refusal.status, type, refusal.body), refusal.status);
}

/// Whether it makes or looks for an index, as opposed to sending events to a mistyped path.
bool is_about_an_index(const http::Request& request) {
  const auto has = [&](const char* key) { return request.body.find(key) != std::string::npos; };
  return request.path.rfind('/') == 0 && !index_in(request.path).empty() &&
         (request.method == "GET" ||
          (request.method == "PUT" &&
           (request.body.size() <= 2 || fits("*elasticsearch*", request.content_type) ||
            has("\"mappings\"") || has("\"settings\"") || has("\"aliases\""))));
}

/// What clients ask before they write. Whatever they would set up is there already, and ignored.
std::optional<http::Response> shake_hands(const std::string& version,
                                          const http::Request& request) {
  constexpr auto set_up =
      std::to_array<std::string_view>({"/_ilm/*", "/_*template*", "/_ingest/*", "/_data_stream/*",
                                       "*/_alias*", "*/_mapping*", "*/_refresh"});
  const std::string& path = request.path;
  const bool reads = request.method == "GET";
  if (path == "/" && reads) {
    return elastic_answer(fmt::format(
        R"({{"name":"weir","cluster_name":"weir","cluster_uuid":"weir","version":{{"number":"{}",)"
        R"("build_flavor":"default","build_type":"tar","build_hash":"","build_snapshot":false,)"
        R"("build_date":"2026-01-01T00:00:00Z","lucene_version":"",)"
        R"("minimum_wire_compatibility_version":"","minimum_index_compatibility_version":""}},)"
        R"("tagline":"You Know, for Search"}})",
        version));
  }
  if (path == "/_license")
    return elastic_answer(R"({"license":{"uid":"weir","type":"basic","status":"active"}})");
  if (path == "/_xpack")
    return elastic_answer(R"({"features":{"ilm":{"available":true,"enabled":true}}})");
  if (fits("/_c*/health*", path))
    return elastic_answer(R"({"cluster_name":"weir","status":"green"})");
  if (path.starts_with("/_nodes")) {
    std::string nodes = R"({"nodes":{"weir":{"roles":["data","ingest"],"http":{"publish_address":)";
    put_json_string(nodes, request.host);
    return elastic_answer(nodes + fmt::format(R"(}},"version":"{}"}}}}}})", version));
  }
  if (std::ranges::any_of(set_up, [&](auto pattern) { return fits(pattern, path); }) ||
      is_about_an_index(request))
    return elastic_answer(reads ? "{}" : R"({"acknowledged":true})");
  if (path.find("/_") == std::string::npos) return std::nullopt;
  return elastic_answer(elasticsearch::error_of(400, "illegal_argument_exception",
                                                "Weir takes documents, and is searched in LogsQL"),
                        400);
}

Result<> check_version(std::string_view version) {
  const std::vector<std::string> parts = split(version, '.');
  if (parts.size() == 3 &&
      std::ranges::all_of(parts, [](const auto& part) { return parse_count(part).has_value(); }))
    return {};
  return fail(Code::invalid, "expected three numbers, such as 8.19.0");
}

std::vector<HttpEndpoint> elastic_endpoints(const Setting& options) {
  std::vector<HttpEndpoint> endpoints;
  for (const char* path : {"*/_bulk", "/*/_doc", "/*/_doc/*", "/*/_create/*"}) {
    endpoints.push_back({.path = path,
                         .read = endpoints.empty() ? read_bulk : read_document,
                         .format_refusal = format_elastic_refusal,
                         .is_for_agents = true});
  }
  endpoints.front().converse = std::bind_front(shake_hands, options["version"].text);
  return endpoints;
}

}  // namespace

Plugin elasticsearch_gatherer() {
  return http_receiver(
      {.name = "elasticsearch",
       .summary = "Takes documents as Elasticsearch does, in bulk or one by one. Each is a log, "
                  "with the attribute `elasticsearch.index`.",
       .options = {text_option("version", "Of Elasticsearch, as it tells clients.", "9.5.0",
                               check_version)},
       .kinds = {"log"}},
      elastic_endpoints);
}

}  // namespace weir
