#include "actors/forwarders/skywalking.hpp"

#include "actors/edge/options.hpp"
#include "actors/forwarders/otlp.hpp"
#include "actors/pipe/dispatch.hpp"
#include "messages/codecs/otlp.hpp"
#include "messages/codecs/skywalking.hpp"

namespace weir {
namespace {

using Mode = skywalking::Method::Mode;

/// So many calls of one delivery are on their way at once.
constexpr size_t calls_at_once = 16;

/// Sends a delivery's calls, and stops at the first that fails.
class Round : public std::enable_shared_from_this<Round> {
 public:
  Round(Ref<GrpcClient> client, std::vector<GrpcClient::Request> calls, Attempt attempt,
        Reply<> done)
      : client_(std::move(client)),
        calls_(std::move(calls)),
        attempt_(std::move(attempt)),
        done_(std::move(done)) {}
  Round(const Round&) = delete;
  Round& operator=(const Round&) = delete;
  ~Round() { done_(outcome_); }

  void send_next() {
    std::unique_lock lock(mutex_);
    if (!outcome_ || next_ == calls_.size()) return;
    GrpcClient::Request call = std::move(calls_[next_++]);
    lock.unlock();
    client_.tell(&GrpcClient::send, std::move(call), attempt_,
                 Reply<std::string>([self = shared_from_this()](const Result<std::string>& answer) {
                   if (!answer) self->note(answer.error());
                   self->send_next();
                 }));
  }

 private:
  void note(const Error& error) {
    const std::lock_guard lock(mutex_);
    if (outcome_) outcome_ = fail(error);
  }

  Ref<GrpcClient> client_;
  std::mutex mutex_;
  std::vector<GrpcClient::Request> calls_;
  size_t next_ = 0;
  Attempt attempt_;
  Result<> outcome_;
  Reply<> done_;
};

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
    if (record == nullptr) return export_over_grpc(client_, delivery, attempt, std::move(done));
    const auto round = std::make_shared<Round>(client_, calls_for(*record, delivery, converts),
                                               attempt, std::move(done));
    for (size_t i = 0; i < calls_at_once; ++i) round->send_next();
  }

  void send_empty(const Attempt& attempt, Reply<> done) override {
    GrpcClient::Request call{.method = skywalking::method_of(skywalking::segment_encoding)->path};
    client_.tell(
        &GrpcClient::send, std::move(call), attempt,
        converting<std::string>(std::move(done), [](const std::string&) { return Result<>(); }));
  }

 private:
  [[nodiscard]] std::vector<GrpcClient::Request> calls_for(const skywalking::Record& record,
                                                           const Delivery& delivery,
                                                           bool converts) const {
    const skywalking::Method& method = *skywalking::method_of(record.encoding);
    std::vector<GrpcClient::Request> calls;
    std::map<std::string, size_t> streams;
    for_each_event(delivery, [&](const Event& event) {
      std::string message =
          converts ? skywalking::as_log(event, service_).body : std::string(event.body);
      const std::string key = skywalking::stream_key(record, message);
      const size_t index = method.mode == Mode::unary
                               ? calls.size()
                               : streams.try_emplace(key, calls.size()).first->second;
      if (index == calls.size())
        calls.push_back({.method = method.path,
                         .pin = record.encoding == skywalking::meters_encoding ? key : ""});
      calls[index].flow += {1, message.size()};
      calls[index].messages.push_back(std::move(message));
    });
    return calls;
  }

  Ref<GrpcClient> client_;
  std::string service_;
};

Result<ForwarderFactory> make_skywalking(const Setting& options, Wiring& wiring) {
  WEIR_LET(client, oap_client(options, wiring));
  return [client, service = options["service"].text] {
    return std::make_unique<OapForwarder>(client, service);
  };
}

}  // namespace

Result<Ref<GrpcClient>> oap_client(const Setting& options, Wiring& wiring) {
  GrpcDialler::Settings dialler;
  if (!options["token"].text.empty())
    dialler.metadata.emplace_back("authentication", options["token"].text);
  return GrpcClient::of(options, std::move(dialler), wiring);
}

Option service_option() {
  return {.name = "service",
          .summary = "For a log that becomes a LogData, and lacks `resource.service.name`.",
          .fallback = "weir"};
}

Plugin skywalking_forwarder() {
  std::vector<Option> options = GrpcClient::options(true);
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
