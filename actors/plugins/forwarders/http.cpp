#include "actors/io/refusals.hpp"
#include "actors/pipe/dispatch.hpp"
#include "actors/plugins/common/clients.hpp"
#include "actors/plugins/common/network_options.hpp"
#include "actors/plugins/common/plugin.hpp"
#include "actors/plugins/forwarders/http_destination.hpp"
#include "actors/plugins/forwarders/lines.hpp"

namespace weir {
namespace {

Result<> classify(const HttpClient::Answer& answer) {
  return answer.ok() ? Result<>() : fail(http_refusal(answer, answer.body));
}

class HttpForwarder final : public Forwarder {
 public:
  HttpForwarder(HttpDestination destination, std::string format)
      : destination_(std::move(destination)), format_(std::move(format)) {}

  void send(const Delivery& delivery, const Attempt& attempt, Reply<> done) override {
    const bool listed = format_ == "json_array";
    std::string body = listed ? "[" : "";
    for_each_event(delivery, [&](const Event& event) {
      put_line(body, event, format_ != "raw");
      if (listed) body.back() = ',';
    });
    if (listed && !delivery.empty()) body.pop_back();
    if (listed) body += ']';
    const char* type = listed              ? "application/json"
                       : format_ == "json" ? "application/x-ndjson"
                                           : "text/plain; charset=utf-8";
    destination_.send(measure(delivery),
                      {"", {std::string("Content-Type: ") + type}, std::move(body)}, attempt,
                      classify, std::move(done));
  }

  void send_empty(const Attempt& attempt, Reply<> done) override {
    send({}, attempt, std::move(done));
  }

 private:
  HttpDestination destination_;
  std::string format_;
};

Result<ForwarderFactory> make_http(const Setting& options, Wiring& wiring) {
  WEIR_LET(destination, HttpDestination::of(options, wiring));
  return forwarder_of<HttpForwarder>(destination, options["format"].text);
}

}  // namespace

Plugin http_forwarder() {
  Option format = line_format_option();
  format.choices.emplace_back("json_array");
  format.summary += " `json_array` is a list of those.";
  return {{.role = PluginRole::forwarder,
           .name = "http",
           .summary = "Posts each batch, in order unless `in_flight` is raised.",
           .options = {HttpDestination::url_option("Where to post."), format, headers_option(),
                       choice_option("compression", "", "none", {"none", "gzip", "zstd"}),
                       in_flight_option("", "1"), timeout_option("30s"), client_tls_option()},
           .check = check_client},
          ForwarderMaker(make_http)};
}

}  // namespace weir
