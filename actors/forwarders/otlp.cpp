#include "actors/forwarders/otlp.hpp"

#include <fmt/core.h>

#include "actors/edge/options.hpp"
#include "actors/forwarders/http_poster.hpp"
#include "actors/forwarders/otlp_requests.hpp"
#include "actors/forwarders/verdicts.hpp"
#include "actors/pipe/dispatch.hpp"
#include "messages/codecs/otlp.hpp"
#include "messages/codecs/proto_json.hpp"
#include "messages/common/text.hpp"

namespace weir {
namespace {

struct Export {
  const otlp::Signal* signal = nullptr;
  std::vector<std::string> requests;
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
  return Export{signal, std::move(requests), measure(delivery)};
}

Reply<Gather<>::Outcomes> any_success(Reply<> done) {
  return converting<Gather<>::Outcomes>(std::move(done), [](const Gather<>::Outcomes& each) {
    return std::ranges::any_of(each, &Result<>::has_value) ? Result<>() : each.front();
  });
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

/// Sends the requests from `next` on. `so_far` says what the server has rejected of the others.
void export_from(size_t next, Export made, Result<> so_far, const Ref<GrpcClient>& client,
                 const Attempt& attempt, Reply<> done) {
  if (next == made.requests.size()) return done(std::move(so_far));
  GrpcClient::Request call{.method = std::string(made.signal->method)};
  call.flow = {next == 0 ? made.flow.events : 0, made.requests[next].size()};
  call.messages.push_back(std::move(made.requests[next]));
  auto go_on = [next, made = std::move(made), so_far = std::move(so_far), client, attempt,
                done = std::move(done)](const Result<std::string>& answer) mutable {
    if (!answer) return done(fail(answer.error()));
    if (auto taken = check_partial_success(*answer); !taken) {
      if (!so_far) taken.error().advice.discarded += so_far.error().advice.discarded;
      so_far = std::move(taken);
    }
    export_from(next + 1, std::move(made), std::move(so_far), client, attempt, std::move(done));
  };
  client.tell(&GrpcClient::send, std::move(call), attempt, Reply<std::string>(std::move(go_on)));
}

class OverHttp final : public Forwarder {
 public:
  OverHttp(HttpPoster poster, bool json) : poster_(std::move(poster)), json_(json) {}

  void send(const Delivery& delivery, const Attempt& attempt, Reply<> done) override {
    auto made = export_of(delivery);
    if (!made) return done(fail(made.error()));
    std::string& request = made->requests.front();
    for (size_t i = 1; i < made->requests.size(); ++i) request += made->requests[i];
    post(*made->signal, std::move(request), made->flow, attempt, std::move(done));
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
    export_nothing_over_grpc(client_, attempt, std::move(done));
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
                      const Attempt& attempt, Reply<> done) {
  auto made = export_of(delivery);
  if (!made) return done(fail(made.error()));
  export_from(0, std::move(*made), {}, client, attempt, std::move(done));
}

void export_nothing_over_grpc(const Ref<GrpcClient>& client, const Attempt& attempt, Reply<> done) {
  const Gather<> each(any_success(std::move(done)));
  for (const otlp::Signal& signal : otlp::signals)
    export_from(0, {&signal, {std::string()}}, {}, client, attempt, each.reply());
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
