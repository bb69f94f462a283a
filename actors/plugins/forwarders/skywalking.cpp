#include "messages/codecs/skywalking/skywalking.hpp"

#include "actors/io/refusals.hpp"
#include "actors/pipe/dispatch.hpp"
#include "actors/plugins/common/clients.hpp"
#include "actors/plugins/common/network_options.hpp"
#include "actors/plugins/common/plugin.hpp"
#include "actors/plugins/forwarders/call_group.hpp"
#include "actors/plugins/forwarders/otlp_requests.hpp"
#include "messages/codecs/otlp/otlp.hpp"

namespace weir {
namespace {

using Mode = skywalking::Method::Mode;

/// The most calls of one delivery that are in flight.
constexpr size_t calls_at_once = 16;
/// A delivery with no more calls than this makes them one after another.
constexpr size_t calls_in_order = 4;

class OapForwarder final : public Forwarder {
 public:
  OapForwarder(Ref<GrpcClient> client, std::string service)
      : client_(std::move(client)), service_(std::move(service)) {}

  void send(const Delivery& delivery, const Attempt& attempt, Reply<> done) override {
    const auto [kind, encoding] = type_of(delivery);
    const bool converts = kind == EventKind::log && skywalking::record_of(encoding) == nullptr &&
                          encoding != otlp::signal_of(kind)->encoding;
    const skywalking::Record* record =
        skywalking::record_of(converts ? skywalking::log_encoding : encoding);
    // OAP takes OTLP on the same port.
    if (record == nullptr && kind != EventKind::metric)
      return export_delivery(otlp_over_grpc(client_), delivery, attempt, std::move(done));
    CallGroup group(client_, accepted_, attempt);
    if (record != nullptr) {
      add_records(group, *record, delivery, converts);
    } else if (const Result<> added = add_metrics(group, delivery); !added) {
      return done(added);
    }
    // If OAP has accepted it all before, an empty call checks that OAP is well now.
    if (group.size() == 0) group.add(empty_call(), {});
    // A resource's exports of metrics must keep their order.
    const size_t at_once = record == nullptr || group.size() <= calls_in_order ? 1 : calls_at_once;
    CallGroup::run(std::move(group), at_once, std::move(done));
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

  static Result<> add_metrics(CallGroup& group, const Delivery& delivery) {
    const otlp::Signal& signal = *otlp::signal_of(EventKind::metric);
    WEIR_LET(requests, otlp_requests(signal, delivery));
    uint64_t events = measure(delivery).events;
    for (std::string& request : requests) {
      const uint64_t key = checksum(request, delivery.front().first_number);
      if (group.was_accepted(key)) continue;
      GrpcClient::Request call{.method = std::string(signal.method),
                               .flow = {std::exchange(events, 0), request.size()}};
      call.messages.push_back(std::move(request));
      group.add(std::move(call), {key}, check_partial_success);
    }
    return {};
  }

  void add_records(CallGroup& group, const skywalking::Record& record, const Delivery& delivery,
                   bool converts) const {
    const skywalking::Method& method = *skywalking::method_of(record.encoding);
    std::vector<std::pair<GrpcClient::Request, std::vector<uint64_t>>> calls;
    std::map<std::string, size_t> streams;
    for (const Slice& slice : delivery) {
      slice.events->for_each(slice.begin, slice.end, [&](uint32_t at, const Event& event) {
        const uint64_t key = slice.producer.low + slice.first_number + at;
        if (group.was_accepted(key)) return;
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
    for (auto& [call, keys] : calls) group.add(std::move(call), std::move(keys));
  }

  Ref<GrpcClient> client_;
  std::string service_;
  std::shared_ptr<CallGroup::Accepted> accepted_ = std::make_shared<CallGroup::Accepted>();
};

Result<ForwarderFactory> make_skywalking(const Setting& options, Wiring& wiring) {
  WEIR_LET(client, oap_client(options, wiring));
  return forwarder_of<OapForwarder>(client, options["service"].text);
}

}  // namespace

Plugin skywalking_forwarder() {
  std::vector<Option> options = grpc_client_options(mandatory);
  options.insert(
      options.end(),
      {text_option("token", "OAP's, sent with every call.", {}, check_header_value).as_secret(),
       service_option(),
       in_flight_option(" By default 64 for logs and traces, and 1 for the rest.")});
  return {.info = {.role = PluginRole::forwarder,
                   .name = "skywalking",
                   .summary =
                       "Sends to SkyWalking's OAP. An instance's meters keep to one server. Plain "
                       "logs become LogData, and other metrics and spans go as OTLP.",
                   .options = std::move(options),
                   .check = check_client,
                   .by_type = true},
          .make = ForwarderMaker(make_skywalking),
          .concurrency = Concurrency::adaptive({EventKind::metric, EventKind::record})};
}

}  // namespace weir
