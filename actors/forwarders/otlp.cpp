#include "actors/forwarders/otlp.hpp"

#include <fmt/core.h>

#include "actors/edge/options.hpp"
#include "actors/forwarders/http_poster.hpp"
#include "actors/pipe/dispatch.hpp"
#include "messages/codecs/otlp.hpp"
#include "messages/codecs/proto_json.hpp"
#include "messages/common/text.hpp"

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
  const Flow flow = measure(delivery);
  otlp::Request request(*signal, flow.bytes * 9 / 8);
  Result<> added;
  for_each_event(delivery, [&](const Event& event) {
    if (added) added = request.add(event);
  });
  WEIR_TRY(added);
  return Export{signal, request.finish(), flow};
}

Result<> check_partial_success(std::string_view response) {
  const std::string_view partial = proto::find(response, 1).bytes;
  const auto rejected = static_cast<int64_t>(proto::find(partial, 1).bits);
  if (rejected <= 0) return {};
  return fail({Code::invalid,
               fmt::format("it rejected {} events and took the rest: {}", rejected,
                           printable(proto::find(partial, 2).bytes.substr(0, 500))),
               {.discarded = static_cast<uint64_t>(rejected)}});
}

Result<> judge_export(const otlp::Signal& signal, const HttpClient::Answer& answer) {
  const bool json = answer.content_type.starts_with("application/json");
  const proto::Definition& definition = answer.ok() ? signal.response() : otlp::schema()["Failure"];
  const std::string message =
      json ? proto::from_json(answer.body, definition).value_or("") : answer.body;
  // A login page, or a proxy's own.
  if (answer.ok() && answer.content_type.starts_with("text/html"))
    return fail(Code::unavailable,
                fmt::format("{} answers with a web page, so it is no OTLP server", signal.path));
  if (answer.ok())
    return json || fits("*protobuf*", answer.content_type) ? check_partial_success(message)
                                                           : Result<>();
  const std::string_view reason = proto::find(message, 2).bytes;
  // The specification retries only the last four. The others mean a wrong key or a bad deployment,
  // which is no reason to give up on good data.
  const bool retried =
      answer.status < 400 ||
      contains(std::array{401, 403, 404, 405, 407, 415, 429, 502, 503, 504}, answer.status);
  Error error = HttpPoster::refusal(retried ? Code::unavailable : Code::invalid, answer,
                                    reason.empty() ? answer.body : reason);
  error.advice.final = !retried && answer.status != 400 && answer.status != 413;
  error.message += fmt::format(" (for {})", signal.path);
  return fail(std::move(error));
}

class OverHttp final : public Forwarder {
 public:
  OverHttp(HttpPoster poster, bool json) : poster_(std::move(poster)), json_(json) {}

  void send(const Delivery& delivery, const Attempt& attempt, Reply<> done) override {
    auto made = export_of(delivery);
    if (!made) return done(fail(made.error()));
    const otlp::Signal& signal = *made->signal;
    poster_.send(
        made->flow,
        {std::string(signal.path),
         {json_ ? "Content-Type: application/json" : "Content-Type: application/x-protobuf"},
         json_ ? proto::to_json(made->request, signal.request()) : std::move(made->request)},
        attempt, std::bind_front(judge_export, std::cref(signal)), std::move(done));
  }

 private:
  HttpPoster poster_;
  bool json_;
};

class OverGrpc final : public Forwarder {
 public:
  explicit OverGrpc(Ref<GrpcClient> client) : client_(std::move(client)) {}

  void send(const Delivery& delivery, const Attempt& attempt, Reply<> done) override {
    export_over_grpc(client_, delivery, attempt, true, std::move(done));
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
  WEIR_LET(client, GrpcClient::of(options, std::move(dialler), wiring));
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
                      const Attempt& attempt, bool strict, Reply<> done) {
  auto made = export_of(delivery);
  if (!made) return done(fail(made.error()));
  GrpcClient::Request request{.method = std::string(made->signal->method), .flow = made->flow};
  request.messages.push_back(std::move(made->request));
  client.tell(
      &GrpcClient::send, std::move(request), attempt,
      converting<GrpcClient::Answer>(std::move(done), [strict](const GrpcClient::Answer& answer) {
        return GrpcClient::judge(answer, strict).and_then([&] {
          return check_partial_success(answer.message).map_error([&](const Error& error) {
            return error.within(answer.server);
          });
        });
      }));
}

Plugin otlp_forwarder() {
  std::vector<Option> options = GrpcClient::options(false);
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
