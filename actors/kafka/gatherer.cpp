#include <fmt/core.h>

#include "actors/edge/options.hpp"
#include "actors/kafka/connection.hpp"
#include "actors/kafka/plugins.hpp"
#include "actors/pipe/fetcher.hpp"
#include "messages/apm/flat.hpp"
#include "messages/codecs/json_reader.hpp"
#include "messages/codecs/otlp.hpp"
#include "messages/codecs/skywalking.hpp"
#include "messages/common/text.hpp"

namespace weir {
namespace {

using Partitions = std::unique_ptr<rd_kafka_topic_partition_list_t,
                                   decltype(&rd_kafka_topic_partition_list_destroy)>;
using Offsets = std::map<std::pair<std::string, int32_t>, int64_t>;

constexpr Duration poll_interval = 20ms;
/// The library repeats an error for as long as it lasts, and does not say when it ends.
constexpr Duration error_lifetime = 35s;

Partitions no_partitions() {
  return {rd_kafka_topic_partition_list_new(0), rd_kafka_topic_partition_list_destroy};
}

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

/// A member of a consumer group, whose offsets move only past what has been stored.
class KafkaSource final : public Source {
 public:
  KafkaSource(const kafka::Properties& properties, const Setting& options, uint64_t max_event_bytes)
      : connection_(RD_KAFKA_CONSUMER, properties),
        format_(options["format"].text),
        max_event_bytes_(max_event_bytes) {
    rd_kafka_poll_set_consumer(connection_.get());
    const Partitions topics = no_partitions();
    for (const Setting& topic : options["topics"].items)
      rd_kafka_topic_partition_list_add(topics.get(), topic.text.c_str(), RD_KAFKA_PARTITION_UA);
    require(rd_kafka_subscribe(connection_.get(), topics.get()) == RD_KAFKA_RESP_ERR_NO_ERROR,
            "Kafka takes checked topics");
  }
  KafkaSource(const KafkaSource&) = delete;
  KafkaSource& operator=(const KafkaSource&) = delete;

  /// Commits, and leaves the group so that others take over at once. That is not worth a long wait.
  ~KafkaSource() override {
    const std::unique_ptr<rd_kafka_queue_t, decltype(&rd_kafka_queue_destroy)> queue(
        rd_kafka_queue_new(connection_.get()), rd_kafka_queue_destroy);
    rd_kafka_error_destroy(rd_kafka_consumer_close_queue(connection_.get(), queue.get()));
    for (int tries = 0; tries < 50 && rd_kafka_consumer_closed(connection_.get()) == 0; ++tries)
      rd_kafka_queue_poll_callback(queue.get(), 10);
  }

  void restore(const std::vector<Checkpoint>& /*checkpoints*/) override {}

  Harvest fetch(Instant now, Timestamp wall) override {
    if (ready_.empty()) poll(now, wall);
    Harvest harvest;
    if (!ready_.empty()) {
      harvest = std::move(ready_.front());
      ready_.pop_front();
    }
    if (now < problem_until_) harvest.problem = problem_;
    return harvest;
  }

  [[nodiscard]] Details inspect() const override {
    Details details;
    for (const auto& [place, offset] : stored_)
      details.emplace_back(fmt::format("{} partition {}", place.first, place.second),
                           fmt::format("stored up to offset {}", offset));
    return details;
  }

 private:
  void poll(Instant now, Timestamp wall) {
    Haul haul(wall, max_event_bytes_);
    Offsets offsets;
    std::optional<Error> error;
    while (haul.size() < Payload::target_bytes * 3 / 4) {
      const std::unique_ptr<rd_kafka_message_t, decltype(&rd_kafka_message_destroy)> message(
          rd_kafka_consumer_poll(connection_.get(), 0), rd_kafka_message_destroy);
      if (!message) break;
      if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
        error =
            Error{Code::unavailable, "Kafka: " + printable(rd_kafka_message_errstr(message.get()))};
        continue;
      }
      add(*message, haul);
      offsets[{rd_kafka_topic_name(message->rkt), message->partition}] = message->offset + 1;
    }
    if (const auto reported = connection_.take_error()) error = reported;
    if (error || !offsets.empty()) problem_until_ = offsets.empty() ? now + error_lifetime : now;
    if (error) problem_ = *error;
    if (offsets.empty()) return;
    std::vector<PayloadPtr> payloads = haul.take();
    if (payloads.empty()) payloads.push_back(PayloadBuilder().finish());
    for (PayloadPtr& events : payloads)
      ready_.push_back({.events = std::move(events), .more = true});
    ready_.back().on_stored = [this, offsets] { release(offsets); };
  }

  /// What is not in the format is kept raw, with the reason.
  void add(const rd_kafka_message_t& message, Haul& haul) const {
    const int64_t milliseconds = rd_kafka_message_timestamp(&message, nullptr);
    const bool timed = milliseconds > 0 && milliseconds < INT64_MAX / 1'000'000;
    Haul own(haul.arrival(), max_event_bytes_, 8 * max_event_bytes_);
    Result<> decoded = format_ == "raw" ? Result<>() : decode(message, own);
    if (decoded && (own.rejected() > 0 || own.overflowed()))
      decoded = fail(Code::invalid,
                     own.overflowed() ? "its events are too large together" : own.reason());
    if (format_ != "raw" && decoded) {
      for (const PayloadPtr& events : own.take())
        events->for_each([&](uint32_t /*index*/, const Event& event) { haul.add(event); });
      return;
    }
    AttributeList attributes = attributes_of(message);
    if (!decoded) attributes.add(unparsed_attribute, std::string_view(decoded.error().message));
    haul.add_in_pieces({EventKind::log,
                        timed ? Timestamp(std::chrono::milliseconds(milliseconds)) : haul.arrival(),
                        attributes.view(), text_of(message.payload, message.len)});
  }

  Result<> decode(const rd_kafka_message_t& message, Haul& haul) const {
    const std::string_view value = text_of(message.payload, message.len);
    if (const otlp::Signal* signal = kafka::signal_in(format_))
      return otlp::split(*signal, value, haul);
    if (format_ == "tree") {
      const Event tree{EventKind::tree, haul.arrival(), {}, value};
      return apm::Flat().add(tree).map([&] { haul.add(tree); });
    }
    if (format_ == "json") {
      PayloadBuilder event;
      WEIR_TRY(read_json_event(value, event));
      event.finish()->for_each([&](uint32_t /*index*/, const Event& read) { haul.add(read); });
      return {};
    }
    const skywalking::Record* record = skywalking::record_in_topic(
        rd_kafka_topic_name(message.rkt), text_of(message.key, message.key_len));
    if (record == nullptr) return fail(Code::invalid, "its topic is none of OAP's");
    return skywalking::Conversation(record->encoding, skywalking::Method::Mode::unary)
        .take(value, haul);
  }

  /// The library commits them soon, and again if that fails.
  void release(const Offsets& offsets) {
    const Partitions partitions = no_partitions();
    for (const auto& [place, offset] : offsets)
      rd_kafka_topic_partition_list_add(partitions.get(), place.first.c_str(), place.second)
          ->offset = stored_[place] = offset;
    rd_kafka_offsets_store(connection_.get(), partitions.get());
  }

  kafka::Connection connection_;
  std::string format_;
  uint64_t max_event_bytes_;
  std::deque<Harvest> ready_;
  Offsets stored_;
  Error problem_;
  Instant problem_until_;
};

Result<kafka::Properties> consumer_properties(const Setting& options, const std::string& pipe) {
  return kafka::properties_of(
      options,
      {{"group.id", options["group"] ? options["group"].text : "weir-" + pipe},
       {"auto.offset.reset", options["from"].text},
       {"auto.commit.interval.ms", "200"},
       {"session.timeout.ms", "10000"},
       {"topic.metadata.refresh.interval.ms", "30000"},
       {"queued.max.messages.kbytes", "8192"}},
      {{"enable.auto.commit", "true"}, {"enable.auto.offset.store", "false"}});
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
  const Fetcher::Settings settings{.make_source = make_source,
                                   .interval = poll_interval,
                                   .checkpoint_prefix = plan.pipe.name + "/kafka/",
                                   .filters = plan.filters,
                                   .queue = plan.queue,
                                   .awaited = false};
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
           {{.name = "topics",
             .arity = Option::Arity::list,
             .required = true,
             .check = kafka::check_topic},
            {.name = "group",
             .summary = "By default `weir-` and the pipe's name.",
             .check = kafka::check_topic},
            {.name = "from",
             .type = Option::Type::choice,
             .summary = "Where a new group starts.",
             .fallback = "earliest",
             .choices = {"earliest", "latest"}},
            {.name = "format",
             .type = Option::Type::choice,
             .summary =
                 "A `raw` record is a log, with `kafka.topic`, `kafka.partition`, `kafka.offset`, "
                 "`kafka.key` and `kafka.headers.NAME`. A `tree` is APM's, as `raw` sends it. The "
                 "others are the forwarder's.",
             .fallback = "raw",
             .choices = {"raw", "json", "otlp_logs", "otlp_metrics", "otlp_traces", "skywalking",
                         "tree"}}}),
       .check =
           [](const Setting& options) {
             return consumer_properties(options, "").and_then([&](const auto&) {
               return check_client(options);
             });
           },
       .kinds_with = kinds_consumed},
      GathererMaker(make_gatherer)};
}

}  // namespace weir
