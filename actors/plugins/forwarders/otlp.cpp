#include "actors/plugins/forwarders/otlp.hpp"

#include <fmt/core.h>

#include "actors/io/refusals.hpp"
#include "actors/pipe/dispatch.hpp"
#include "actors/plugins/common/clients.hpp"
#include "actors/plugins/common/network_options.hpp"
#include "actors/plugins/forwarders/http_poster.hpp"
#include "actors/plugins/forwarders/otlp_requests.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/otlp/otlp.hpp"
#include "messages/codecs/protobuf/proto_json.hpp"

namespace weir {
namespace {

struct Export {
  const otlp::Signal* signal = nullptr;
  std::string request;
  Flow flow;
};

Result<Export> export_of(const Delivery& delivery) {
  const EventKind kind = sort_of(delivery).first;
  const otlp::Signal* signal = otlp::signal_of(kind);
  if (signal == nullptr)
    return fail({Code::invalid,
                 fmt::format("OTLP cannot carry events of the kind '{}'", name_of(kind)),
                 {.final = true}});
  WEIR_LET(requests, otlp_requests(*signal, delivery));
  Export made{signal, std::move(requests.front()), measure(delivery)};
  for (size_t i = 1; i < requests.size(); ++i) made.request += requests[i];
  return made;
}

Reply<Gather<>::Outcomes> any_success(Reply<> done) {
  return converting<Gather<>::Outcomes>(std::move(done), [](const Gather<>::Outcomes& each) {
    return std::ranges::any_of(each, &Result<>::has_value) ? Result<>() : each.front();
  });
}

Result<> judge_export(const otlp::Signal& signal, const HttpClient::Answer& answer) {
  if (!answer.ok()) {
    Error error = otlp_refusal(answer);
    error.message += fmt::format(" (for {})", signal.path);
    return fail(std::move(error));
  }
  // A login page, or a proxy's own.
  if (answer.is_web_page())
    return fail(Code::unavailable,
                fmt::format("{} answers with a web page, so it is no OTLP server", signal.path));
  if (answer.content_type.starts_with("application/json"))
    return check_partial_success(proto::from_json(answer.body, signal.response()).value_or(""));
  return fits("*protobuf*", answer.content_type) ? check_partial_success(answer.body) : Result<>();
}

void call_export(const Ref<GrpcClient>& client, Export made, const Attempt& attempt, Reply<> done) {
  GrpcClient::Request request{.method = std::string(made.signal->method), .flow = made.flow};
  request.messages.push_back(std::move(made.request));
  client.tell(&GrpcClient::send, std::move(request), attempt,
              converting<std::string>(std::move(done), check_partial_success));
}

class OverHttp final : public Forwarder {
 public:
  OverHttp(HttpPoster poster, bool json) : poster_(std::move(poster)), json_(json) {}

  void send(const Delivery& delivery, const Attempt& attempt, Reply<> done) override {
    auto made = export_of(delivery);
    if (!made) return done(fail(made.error()));
    post(*made->signal, std::move(made->request), made->flow, attempt, std::move(done));
  }

  void send_empty(const Attempt& attempt, Reply<> done) override {
    const Gather<> each(any_success(std::move(done)));
    for (const otlp::Signal& signal : otlp::signals) post(signal, "", {}, attempt, each.reply());
  }

 private:
  void post(const otlp::Signal& signal, std::string request, Flow flow, const Attempt& attempt,
            Reply<> done) const {
    poster_.send(
        flow,
        {std::string(signal.path),
         {json_ ? "Content-Type: application/json" : "Content-Type: application/x-protobuf"},
         json_ ? proto::to_json(request, signal.request()) : std::move(request)},
        attempt, std::bind_front(judge_export, std::cref(signal)), std::move(done));
  }

  HttpPoster poster_;
  bool json_;
};

class OverGrpc final : public Forwarder {
 public:
  explicit OverGrpc(Ref<GrpcClient> client) : client_(std::move(client)) {}

  void send(const Delivery& delivery, const Attempt& attempt, Reply<> done) override {
    export_over_grpc(client_, delivery, attempt, std::move(done));
  }

  void send_empty(const Attempt& attempt, Reply<> done) override {
    const Gather<> each(any_success(std::move(done)));
    for (const otlp::Signal& signal : otlp::signals)
      call_export(client_, {&signal}, attempt, each.reply());
  }

 private:
  Ref<GrpcClient> client_;
};

Result<ForwarderFactory> make_otlp(const Setting& options, Wiring& wiring) {
  if (options["url"]) {
    WEIR_LET(poster, HttpPoster::of(options, wiring));
    return [poster, json = options["encoding"].text == "json"] {
      return std::make_unique<OverHttp>(poster, json);
    };
  }
  GrpcDialler::Settings dialler{.gzip = options["compression"].text == "gzip"};
  for (const Setting& header : options["headers"].items)
    dialler.metadata.emplace_back(to_lower(header.key), header.text);
  WEIR_LET(client, grpc_client(options, std::move(dialler), wiring));
  return [client] { return std::make_unique<OverGrpc>(client); };
}

Result<> check_otlp(const Setting& options) {
  if (static_cast<bool>(options["url"]) != options["addresses"].items.empty())
    return fail(Code::invalid,
                "an otlp forwarder needs either 'addresses' for gRPC or 'url' for HTTP");
  if (!options["url"] &&
      (options["compression"].text == "zstd" || options["encoding"].text == "json"))
    return fail(Code::invalid, "zstd and JSON need HTTP: give 'url' in place of 'addresses'");
  for (const otlp::Signal& signal : otlp::signals) {
    if (options["url"].text.ends_with(signal.path))
      return fail(Code::invalid,
                  fmt::format("give 'url' without {}, which is added to it", signal.path));
  }
  return check_client(options);
}

}  // namespace

void export_over_grpc(const Ref<GrpcClient>& client, const Delivery& delivery,
                      const Attempt& attempt, Reply<> done) {
  auto made = export_of(delivery);
  if (!made) return done(fail(made.error()));
  call_export(client, std::move(*made), attempt, std::move(done));
}

Plugin otlp_forwarder() {
  std::vector<Option> options = grpc_client_options(false);
  options.insert(
      options.begin() + 1,
      HttpPoster::url_option(
          "For HTTP, in place of `addresses`. `/v1/traces` and the like are added.", false));
  options.insert(options.end(),
                 {headers_option(),
                  HttpPoster::compression_option({"none", "gzip", "zstd"}),
                  {.name = "encoding",
                   .type = Option::Type::choice,
                   .summary = "JSON leaves out unknown fields. It needs `url`, and so does zstd.",
                   .fallback = "protobuf",
                   .choices = {"protobuf", "json"}}});
  return {{.role = PluginRole::forwarder,
           .name = "otlp",
           .summary = "Sends OpenTelemetry's protocol. Other logs and metrics are converted.",
           .options = std::move(options),
           .check = check_otlp,
           .kinds = {"log", "metric", "span"},
           .sorted = true},
          ForwarderMaker(make_otlp)};
}

}  // namespace weir
