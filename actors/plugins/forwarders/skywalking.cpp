#include "actors/plugins/forwarders/skywalking.hpp"

#include "actors/io/refusals.hpp"
#include "actors/pipe/dispatch.hpp"
#include "actors/plugins/common/clients.hpp"
#include "actors/plugins/common/network_options.hpp"
#include "actors/plugins/forwarders/call_round.hpp"
#include "actors/plugins/forwarders/otlp.hpp"
#include "actors/plugins/forwarders/otlp_requests.hpp"
#include "messages/codecs/otlp/otlp.hpp"
#include "messages/codecs/skywalking/skywalking.hpp"

namespace weir {
namespace {

using Mode = skywalking::Method::Mode;

/// So many calls of one delivery are on their way at once.
constexpr size_t calls_at_once = 16;
constexpr size_t calls_in_order = 4;

class OapForwarder final : public Forwarder {
 public:
  OapForwarder(Ref<GrpcClient> client, std::string service)
      : client_(std::move(client)), service_(std::move(service)) {}

  void send(const Delivery& delivery, const Attempt& attempt, Reply<> done) override {
    const auto [kind, encoding] = sort_of(delivery);
    const bool converts = kind == EventKind::log && skywalking::record_of(encoding) == nullptr &&
                          encoding != otlp::signal_of(kind)->encoding;
    const skywalking::Record* record =
        skywalking::record_of(converts ? skywalking::log_encoding : encoding);
    // OAP takes OTLP on the same port.
    if (record == nullptr && kind != EventKind::metric)
      return export_over_grpc(client_, delivery, attempt, std::move(done));
    CallRound round(client_, taken_, attempt);
    if (record != nullptr) {
      add_records(round, *record, delivery, converts);
    } else if (const Result<> added = add_metrics(round, delivery); !added) {
      return done(added);
    }
    // What has all been taken before must not pass for a sign that OAP is well now.
    if (round.size() == 0) round.add(empty_call(), {});
    // A resource's exports must keep their order, and a few calls cost little in order.
    const size_t at_once = record == nullptr || round.size() <= calls_in_order ? 1 : calls_at_once;
    CallRound::run(std::move(round), at_once, std::move(done));
  }

  void send_empty(const Attempt& attempt, Reply<> done) override {
    client_.tell(
        &GrpcClient::send, empty_call(), attempt,
        converting<std::string>(std::move(done), [](const std::string&) { return Result<>(); }));
  }

 private:
  static GrpcClient::Request empty_call() {
    return {.method = skywalking::method_of(skywalking::segment_encoding)->path};
  }

  static Result<> add_metrics(CallRound& round, const Delivery& delivery) {
    const otlp::Signal& signal = *otlp::signal_of(EventKind::metric);
    WEIR_LET(requests, otlp_requests(signal, delivery));
    uint64_t events = measure(delivery).events;
    for (std::string& request : requests) {
      const uint64_t key = checksum(request, delivery.front().first_number);
      if (round.was_taken(key)) continue;
      GrpcClient::Request call{.method = std::string(signal.method),
                               .flow = {std::exchange(events, 0), request.size()}};
      call.messages.push_back(std::move(request));
      round.add(std::move(call), {key}, check_partial_success);
    }
    return {};
  }

  void add_records(CallRound& round, const skywalking::Record& record, const Delivery& delivery,
                   bool converts) const {
    const skywalking::Method& method = *skywalking::method_of(record.encoding);
    std::vector<std::pair<GrpcClient::Request, std::vector<uint64_t>>> calls;
    std::map<std::string, size_t> streams;
    for (const Slice& slice : delivery) {
      slice.events->for_each(slice.begin, slice.end, [&](uint32_t at, const Event& event) {
        const uint64_t key = slice.producer.low + slice.first_number + at;
        if (round.was_taken(key)) return;
        std::string message =
            converts ? skywalking::as_log(event, service_).body : std::string(event.body);
        const std::string stream = skywalking::stream_key(record, message);
        const size_t index = method.mode == Mode::unary
                                 ? calls.size()
                                 : streams.try_emplace(stream, calls.size()).first->second;
        if (index == calls.size())
          calls.emplace_back().first = {
              .method = method.path,
              .pin = record.encoding == skywalking::meters_encoding ? stream : ""};
        auto& [call, keys] = calls[index];
        call.flow += {1, message.size()};
        call.messages.push_back(std::move(message));
        keys.push_back(key);
      });
    }
    for (auto& [call, keys] : calls) round.add(std::move(call), std::move(keys));
  }

  Ref<GrpcClient> client_;
  std::string service_;
  std::shared_ptr<CallRound::Taken> taken_ = std::make_shared<CallRound::Taken>();
};

Result<ForwarderFactory> make_skywalking(const Setting& options, Wiring& wiring) {
  WEIR_LET(client, oap_client(options, wiring));
  return [client, service = options["service"].text] {
    return std::make_unique<OapForwarder>(client, service);
  };
}

}  // namespace

Option service_option() {
  return {.name = "service",
          .summary = "For a log that becomes a LogData, and lacks `resource.service.name`.",
          .fallback = "weir"};
}

Plugin skywalking_forwarder() {
  std::vector<Option> options = grpc_client_options(true);
  options.insert(options.end(), {{.name = "token",
                                  .summary = "OAP's, sent with every call.",
                                  .check = check_header_value,
                                  .secret = true},
                                 service_option()});
  return {{.role = PluginRole::forwarder,
           .name = "skywalking",
           .summary = "Sends to SkyWalking's OAP. An instance's meters keep to one server. Plain "
                      "logs become LogData, and other metrics and spans go as OTLP.",
           .options = std::move(options),
           .check = check_client,
           .sorted = true},
          ForwarderMaker(make_skywalking)};
}

}  // namespace weir
