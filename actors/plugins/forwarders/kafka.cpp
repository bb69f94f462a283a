#include <fmt/core.h>

#include "actors/io/kafka/producer.hpp"
#include "actors/plugins/common/clients.hpp"
#include "actors/plugins/common/kafka_options.hpp"
#include "actors/plugins/common/network_options.hpp"
#include "actors/plugins/common/plugin.hpp"
#include "actors/transform/field.hpp"
#include "messages/base/crypto.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/json/json.hpp"
#include "messages/codecs/otlp/otlp.hpp"
#include "messages/codecs/raw.hpp"
#include "messages/codecs/skywalking/skywalking.hpp"

namespace weir {
namespace {

class KafkaForwarder final : public Forwarder {
 public:
  KafkaForwarder(Ref<kafka::Producer> producer, const Setting& options)
      : producer_(std::move(producer)),
        format_(options["format"].text),
        topic_(options["topic"].text),
        prefix_(options["namespace"] ? options["namespace"].text + '-' : ""),
        service_(options["service"].text) {
    if (options["key"]) key_ = Field::parse(options["key"].text).value();
  }

  void send(const Delivery& delivery, const Attempt& attempt, Reply<> done) override {
    Result<std::vector<kafka::Record>> records;
    for (const Slice& slice : delivery) {
      slice.events->for_each(slice.begin, slice.end, [&](uint32_t index, const Event& event) {
        if (!records) return;
        auto record = format_ == "skywalking" ? for_oap(event) : record_of(event);
        if (record) {
          record->id = {slice.producer, slice.first_number + index};
          records->push_back(std::move(*record));
        } else {
          records = fail(record.error());
        }
      });
    }
    if (!records) return done(fail(records.error()));
    producer_.tell(&kafka::Producer::produce, std::move(*records), accepted_, attempt,
                   std::move(done));
  }

 private:
  [[nodiscard]] Result<kafka::Record> record_of(const Event& event) const {
    kafka::Record record{topic_};
    if (const auto key =
            key_ ? std::optional(OwnedEvent(native::Plain(event).event())) : std::nullopt) {
      if (const auto value = key_->of(key->view())) record.key = to_text(*value);
    }
    if (format_ == "raw") put_raw(record.value, event);
    if (format_ == "json") put_exact_json(record.value, native::Plain(event).event());
    const otlp::Signal* signal = kafka::signal_in(format_);
    if (signal == nullptr) return record;
    if (event.kind != signal->kind)
      return fail(Code::invalid, "{} cannot carry events of the kind '{}'", format_,
                  name_of(event.kind));
    otlp::Request request(*signal);
    WEIR_TRY(request.add(event));
    record.value = request.finish();
    return record;
  }

  [[nodiscard]] Result<kafka::Record> for_oap(const Event& event) const {
    OwnedEvent own =
        event.kind == EventKind::log ? skywalking::as_log(event, service_) : OwnedEvent(event);
    const std::string_view encoding = native::encoding_of(own.attributes.view());
    const skywalking::Record* record = skywalking::record_of(encoding);
    if (record == nullptr || (record->topic.empty() && topic_.empty()))
      return fail(Code::invalid, "OAP reads no topic for {}",
                  quote(encoding.empty() ? name_of(event.kind) : encoding));
    const auto key = record->topic.empty()
                         ? std::nullopt
                         : std::optional(skywalking::kafka_key(*record, own.body));
    return kafka::Record{topic_.empty() ? prefix_ + std::string(record->topic) : topic_, key,
                         std::move(own.body)};
  }

  Ref<kafka::Producer> producer_;
  std::string format_;
  std::string topic_;
  std::string prefix_;
  std::string service_;
  std::optional<Field> key_;
  kafka::Accepted accepted_ = std::make_shared<std::set<kafka::RecordId>>();
};

Result<kafka::Properties> producer_properties(const Setting& options) {
  // The partitioner is Java's, so that a key has the same partition whoever sends it. The queue
  // needs no limit, since a sender's credit is one. How large a record may be is the broker's to
  // say.
  return kafka::properties_of(
      options,
      {{"compression.type", options["compression"].text},
       {"partitioner", "murmur2_random"},
       {"message.max.bytes", "100000000"},
       {"message.timeout.ms", std::to_string(options["timeout"].duration() / 1ms)},
       {"queue.buffering.max.messages", "10000000"}},
      {{"enable.idempotence", "true"}, {"acks", "all"}, {"request.required.acks", "all"}});
}

Result<> check(const Setting& options) {
  if (!options["topic"] && options["format"].text != "skywalking")
    return fail(Code::invalid,
                "a kafka forwarder needs 'topic', or 'format: skywalking' for OAP's topics");
  WEIR_TRY(producer_properties(options));
  return check_client(options);
}

std::vector<std::string> kinds_produced(const Setting& options) {
  if (const otlp::Signal* signal = kafka::signal_in(options["format"].text))
    return {std::string(name_of(signal->kind))};
  if (options["format"].text == "skywalking") return {"log", "tree", "record"};
  return {};
}

Result<ForwarderFactory> make_forwarder(const Setting& options, Wiring& wiring) {
  WEIR_LET(tls, read_pem_files(options));
  WEIR_LET(properties, producer_properties(options));
  std::string who;
  for (const auto& [name, value] : properties) who += fmt::format("{}={}\n", name, value);
  const auto producer = wiring.client<kafka::Producer>(
      {.name = fmt::format("kafka:{}:{}", join(options["brokers"].texts(), ","), name_tag(who)),
       .plugin = "kafka",
       .fingerprint = fingerprint_of(tls),
       .factory = factory_of<kafka::Producer>(properties)});
  return forwarder_of<KafkaForwarder>(producer, options);
}

}  // namespace

Plugin kafka_forwarder() {
  Option timeout = timeout_option("2m");
  timeout.summary = "How long the producer itself tries, without repeating a record.";
  return {
      .info = {.role = PluginRole::forwarder,
               .name = "kafka",
               .summary = "Produces a record for each event. It is idempotent, and waits for all "
                          "in-sync replicas.",
               .options = kafka::options_with(
                   {text_option("topic",
                                "With `format: skywalking`, the default is OAP's for each record.",
                                {}, kafka::check_topic),
                    choice_option(
                        "format",
                        "The body; the event as JSON; an OTLP request; or SkyWalking's "
                        "message, with its agents' key.",
                        "raw",
                        {"raw", "json", "otlp_logs", "otlp_metrics", "otlp_traces", "skywalking"}),
                    text_option("key", "A field. Only records with the same key keep their order.",
                                {}, Field::check),
                    text_option("namespace", "OAP's, which goes before its topics' names.", {},
                                kafka::check_topic),
                    service_option(),
                    choice_option("compression", "", "lz4",
                                  {"none", "gzip", "snappy", "lz4", "zstd"}),
                    timeout}),
               .check = check,
               .kinds_with = kinds_produced},
      .make = ForwarderMaker(make_forwarder),
      .concurrency = Concurrency::adaptive()};
}

}  // namespace weir
