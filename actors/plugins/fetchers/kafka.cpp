#include <fmt/core.h>

#include "actors/ingest/fetcher.hpp"
#include "actors/io/kafka/consumer.hpp"
#include "actors/plugins/common/kafka_options.hpp"
#include "actors/plugins/common/network_options.hpp"
#include "actors/plugins/common/plugin.hpp"
#include "messages/base/log.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/apm/flat.hpp"
#include "messages/codecs/json/json_reader.hpp"
#include "messages/codecs/otlp/otlp.hpp"
#include "messages/codecs/skywalking/skywalking.hpp"

namespace weir {
namespace {

constexpr Duration consumer_poll_interval = 20ms;
/// The library repeats an error for as long as it lasts, and does not say when it ends.
constexpr Duration error_lifetime = 35s;

std::string_view text_of(const void* bytes, size_t size) {
  return {static_cast<const char*>(bytes), size};
}

AttributeList attributes_of(const rd_kafka_message_t& message) {
  AttributeList attributes;
  attributes.add("kafka.topic", std::string_view(rd_kafka_topic_name(message.rkt)))
      .add("kafka.partition", int64_t{message.partition})
      .add("kafka.offset", int64_t{message.offset});
  if (message.key != nullptr) attributes.add("kafka.key", text_of(message.key, message.key_len));
  rd_kafka_headers_t* headers = nullptr;
  if (rd_kafka_message_headers(&message, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR) return attributes;
  const char* name = nullptr;
  const void* value = nullptr;
  for (size_t i = 0, size = 0;
       rd_kafka_header_get_all(headers, i, &name, &value, &size) == RD_KAFKA_RESP_ERR_NO_ERROR; ++i)
    attributes.set(fmt::format("kafka.headers.{}", name), text_of(value, size));
  return attributes;
}

class KafkaSource final : public Source {
 public:
  KafkaSource(const kafka::Properties& properties, const Setting& options, uint64_t max_event_bytes)
      : consumer_(properties, options["topics"].texts(), options["from"].text == "latest"),
        format_(options["format"].text),
        max_event_bytes_(max_event_bytes) {}

  Result<> restore(const std::vector<Checkpoint>& checkpoints) override {
    return consumer_.restore(checkpoints);
  }

  Fetched fetch(Instant now, Timestamp wall) override {
    if (ready_.empty()) poll(now, wall);
    Fetched fetched = std::move(ready_.front());
    ready_.pop_front();
    if (now < problem_until_) fetched.problem = problem_;
    if (now < loss_until_) fetched.problem = loss_;
    return fetched;
  }

  [[nodiscard]] Details inspect() const override {
    Details details{{"expired unread", std::to_string(expired_)}};
    for (const auto& [place, offset] : consumer_.stored())
      details.emplace_back(fmt::format("{} partition {}", place.first, place.second),
                           fmt::format("stored up to offset {}", offset));
    return details;
  }

 private:
  void poll(Instant now, Timestamp wall) {
    RequestEvents incoming(wall, max_event_bytes_);
    kafka::Consumer::Round round = consumer_.poll([&](const rd_kafka_message_t& message) {
      add(message, incoming);
      return incoming.size() < Payload::target_bytes * 3 / 4;
    });
    if (round.error || !round.offsets.empty())
      problem_until_ = round.offsets.empty() ? now + error_lifetime : now;
    if (round.error) problem_ = *round.error;
    std::vector<PayloadPtr> payloads = incoming.take();
    if (payloads.empty())
      payloads.push_back(round.offsets.empty() ? nullptr : PayloadBuilder().finish());
    for (PayloadPtr& events : payloads)
      ready_.push_back({.events = std::move(events), .more = !round.offsets.empty()});
    Fetched& last = ready_.back();
    last.checkpoints = std::move(round.checkpoints);
    last.on_stored = [this, offsets = std::move(round.offsets)] { consumer_.release(offsets); };
    for (const kafka::Consumer::Gap& gap : round.gaps) {
      const auto count = static_cast<uint64_t>(gap.end - gap.first);
      loss_ = {Code::not_found,
               fmt::format("{} records of topic {}, partition {}, expired unread: offsets {} to {}",
                           count, gap.place.first, gap.place.second, gap.first, gap.end - 1)};
      log::error("Kafka: {}", loss_.message);
      loss_until_ = now + error_lifetime;
      last.skipped += count;
      expired_ += count;
    }
  }

  /// What is not in the format is kept raw, with the reason.
  void add(const rd_kafka_message_t& message, RequestEvents& incoming) const {
    const int64_t milliseconds = rd_kafka_message_timestamp(&message, nullptr);
    const bool timed = milliseconds > 0 && milliseconds < latest_milliseconds;
    RequestEvents own(incoming.arrival(), max_event_bytes_, 8 * max_event_bytes_);
    Result<> decoded = format_ == "raw" ? Result<>() : decode(message, own);
    if (decoded && (own.rejected() > 0 || own.overflowed()))
      decoded = fail(Code::invalid,
                     own.overflowed() ? "its events are too large together" : own.reason());
    if (format_ != "raw" && decoded) {
      for (const PayloadPtr& events : own.take())
        events->for_each([&](uint32_t /*index*/, const Event& event) { incoming.add(event); });
      return;
    }
    AttributeList attributes = attributes_of(message);
    if (!decoded) attributes.add(unparsed_attribute, std::string_view(decoded.error().message));
    incoming.add_in_pieces(
        {EventKind::log,
         timed ? Timestamp(std::chrono::milliseconds(milliseconds)) : incoming.arrival(),
         attributes.view(), text_of(message.payload, message.len)});
  }

  Result<> decode(const rd_kafka_message_t& message, RequestEvents& incoming) const {
    const std::string_view value = text_of(message.payload, message.len);
    if (const otlp::Signal* signal = kafka::signal_in(format_))
      return otlp::split(*signal, value, incoming);
    if (format_ == "tree") {
      const Event tree{EventKind::tree, incoming.arrival(), {}, value};
      return apm::FlatEvents().add(tree).map([&] { incoming.add(tree); });
    }
    if (format_ == "json") {
      PayloadBuilder event;
      WEIR_TRY(read_json_event(value, event));
      event.finish()->for_each([&](uint32_t /*index*/, const Event& read) { incoming.add(read); });
      return {};
    }
    const skywalking::Record* record = skywalking::record_in_topic(
        rd_kafka_topic_name(message.rkt), text_of(message.key, message.key_len));
    if (record == nullptr) return fail(Code::invalid, "its topic is none of OAP's");
    return skywalking::CallDecoder(record->encoding, skywalking::Method::Mode::unary)
        .take(value, incoming);
  }

  kafka::Consumer consumer_;
  std::string format_;
  uint64_t max_event_bytes_;
  std::deque<Fetched> ready_;
  Error problem_;
  Instant problem_until_;
  Error loss_;
  Instant loss_until_;
  uint64_t expired_ = 0;
};

Result<kafka::Properties> consumer_properties(const Setting& options, const std::string& pipe) {
  return kafka::properties_of(
      options,
      {{"group.id", options["group"] ? options["group"].text : "weir-" + pipe},
       {"auto.offset.reset", "earliest"},
       {"auto.commit.interval.ms", "200"},
       {"session.timeout.ms", "10000"},
       {"topic.metadata.refresh.interval.ms", "30000"},
       {"queued.max.messages.kbytes", "8192"}},
      {{"enable.auto.commit", "true"}, {"enable.auto.offset.store", "false"}});
}

Result<> check_consumer(const Setting& options) {
  WEIR_TRY(consumer_properties(options, ""));
  return check_client(options);
}

std::vector<std::string> kinds_consumed(const Setting& options) {
  const std::string& format = options["format"].text;
  if (const otlp::Signal* signal = kafka::signal_in(format))
    return {std::string(name_of(signal->kind))};
  if (format == "tree") return {"tree"};
  if (format == "skywalking") return {"log", "tree", "record"};
  return format == "raw" ? std::vector<std::string>{"log"} : std::vector<std::string>();
}

Result<ActorSpec> make_gatherer(const GathererPlan& plan, Wiring& wiring) {
  const Setting& options = plan.pipe.gatherer;
  WEIR_LET(tls, read_pem_files(options));
  WEIR_LET(properties, consumer_properties(options, plan.pipe.name));
  const auto make_source = [properties, options, most = wiring.limits().max_event_bytes] {
    return std::make_unique<KafkaSource>(properties, options, most);
  };
  const Fetcher::Settings settings{
      .make_source = make_source,
      .interval = consumer_poll_interval,
      .checkpoint_prefix = fmt::format("{}/kafka/{}/", plan.pipe.name, properties.at("group.id")),
      .filters = plan.filters,
      .queue = plan.queue,
      .awaited = options["from"].text == "latest"};
  return fetcher_spec(settings, fingerprint_of(tls));
}

}  // namespace

Plugin kafka_gatherer() {
  return {
      {.role = PluginRole::gatherer,
       .name = "kafka",
       .summary = "Reads topics as a member of a consumer group, and commits an offset only once "
                  "its record is stored.",
       .options = kafka::options_with(
           {text_option("topics", "", mandatory, kafka::check_topic).list(),
            text_option("group", "By default `weir-` and the pipe's name.", {}, kafka::check_topic),
            choice_option(
                "from",
                "Where a new group starts. After that it goes on at the oldest record that "
                "it has not read.",
                "earliest", {"earliest", "latest"}),
            choice_option(
                "format",
                "A `raw` record is a log, with `kafka.topic`, `kafka.partition`, `kafka.offset`, "
                "`kafka.key` and `kafka.headers.NAME`. A `tree` is APM's, as `raw` sends it. The "
                "others are the forwarder's.",
                "raw",
                {"raw", "json", "otlp_logs", "otlp_metrics", "otlp_traces", "skywalking",
                 "tree"})}),
       .check = check_consumer,
       .kinds_with = kinds_consumed},
      GathererMaker(make_gatherer)};
}

}  // namespace weir
