// Lines are published and then read by a group, at a node and at a real Kafka.

#include <fmt/core.h>
#include <librdkafka/rdkafka.h>
#include <weir/client.hpp>

#include <array>

#include "config/substitute.hpp"
#include "messages/base/text.hpp"
#include "sim/bench/benchmarks.hpp"
#include "sim/bench/throughput.hpp"

namespace weir::bench {
namespace {

using KafkaClient = std::unique_ptr<rd_kafka_t, decltype(&rd_kafka_destroy)>;

KafkaClient kafka_client(rd_kafka_type_t type, const Address& broker,
                         std::map<std::string, std::string> settings) {
  settings["bootstrap.servers"] = broker.text();
  settings["log_level"] = "0";
  rd_kafka_conf_t* config = rd_kafka_conf_new();
  std::array<char, 512> fault{};
  for (const auto& [name, value] : settings) {
    if (rd_kafka_conf_set(config, name.c_str(), value.c_str(), fault.data(), fault.size()) != 0)
      throw std::runtime_error(fault.data());
  }
  return {rd_kafka_new(type, config, fault.data(), fault.size()), rd_kafka_destroy};
}

/// With large batches, as for throughput.
void publish_to_kafka(const Address& broker, const std::string& name, std::string_view lines) {
  const KafkaClient producer = kafka_client(RD_KAFKA_PRODUCER, broker,
                                            {{"acks", "all"},
                                             {"enable.idempotence", "true"},
                                             {"compression.type", "zstd"},
                                             {"linger.ms", "20"},
                                             {"batch.size", "1000000"}});
  const std::unique_ptr<rd_kafka_topic_t, decltype(&rd_kafka_topic_destroy)> topic(
      rd_kafka_topic_new(producer.get(), name.c_str(), nullptr), rd_kafka_topic_destroy);
  while (!lines.empty()) {
    const std::string_view line = take_until(lines, '\n');
    if (rd_kafka_produce(topic.get(), RD_KAFKA_PARTITION_UA, RD_KAFKA_MSG_F_BLOCK,
                         const_cast<char*>(line.data()), line.size(), nullptr, 0, nullptr) != 0)
      throw std::runtime_error(rd_kafka_err2str(rd_kafka_last_error()));
  }
  if (rd_kafka_flush(producer.get(), 60'000) != RD_KAFKA_RESP_ERR_NO_ERROR)
    throw std::runtime_error("Kafka has not acknowledged everything");
}

void consume_from_kafka(const Address& broker, const std::string& name, size_t bytes) {
  const KafkaClient consumer = kafka_client(RD_KAFKA_CONSUMER, broker,
                                            {{"group.id", name},
                                             {"auto.offset.reset", "earliest"},
                                             // Or it pauses for a second whenever it is ahead.
                                             {"queued.min.messages", "10000000"},
                                             {"queued.max.messages.kbytes", "2000000"}});
  rd_kafka_topic_partition_list_t* topics = rd_kafka_topic_partition_list_new(1);
  rd_kafka_topic_partition_list_add(topics, name.c_str(), RD_KAFKA_PARTITION_UA);
  rd_kafka_subscribe(consumer.get(), topics);
  rd_kafka_topic_partition_list_destroy(topics);
  for (size_t got = 0; got < bytes;) {
    rd_kafka_message_t* message = rd_kafka_consumer_poll(consumer.get(), 60'000);
    if (message == nullptr) throw std::runtime_error("Kafka has less than was published");
    if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR) got += message->len + 1;
    rd_kafka_message_destroy(message);
  }
  rd_kafka_consumer_close(consumer.get());
}

void consume_in_group(const NodeProcess& node, const std::string& stream, size_t bytes) {
  client::Consumer consumer({stream, {{node.address().text()}, 30s}, "bench"});
  Instant committed = now();
  for (size_t got = 0; got < bytes;) {
    const client::Polled& polled = consumer.poll(60s);
    if (polled.records.empty()) throw std::runtime_error("the node has less than was published");
    for (const client::Record& record : polled.records) got += record.body.size() + 1;
    // As often as Kafka's consumer.
    if (now() - committed >= 5s || got >= bytes) {
      consumer.commit();
      committed = now();
    }
  }
}

/// One node with the JVM settings of `kafka-server-start.sh`.
std::vector<std::string> kafka_command(const Scratch& scratch, const Address& address,
                                       const std::string& jars) {
  const std::string config = scratch.path() + "/server.properties";
  must(replace_file(config, fmt::format(R"(process.roles=broker,controller
node.id=1
log.dirs={0}/data
listeners=PLAINTEXT://{1},CONTROLLER://{2}
controller.listener.names=CONTROLLER
controller.quorum.voters=1@{2}
offsets.topic.replication.factor=1
group.initial.rebalance.delay.ms=0
)",
                                        scratch.path(), address.text(), free_address().text())));
  constexpr const char* script =
      R"(java -cp "$0/*" kafka.tools.StorageTool format -t AAAAAAAAAAAAAAAAAAAAAQ -c "$1" &&
exec java -Xmx1G -Xms1G -server -XX:+UseG1GC -XX:MaxGCPauseMillis=20 \
  -XX:InitiatingHeapOccupancyPercent=35 -XX:+ExplicitGCInvokesConcurrent -XX:MaxInlineLevel=15 \
  -Dorg.slf4j.simpleLogger.defaultLogLevel=warn -cp "$0/*" kafka.Kafka "$1")";
  return {"/bin/sh", "-c", script, jars, config};
}

}  // namespace

void measure_kafka(const std::string& corpus, int runs) {
  const auto jars = process_variable("KAFKA_LIBS");
  if (!jars) return fmt::print("\nKAFKA_LIBS does not name the folder of Kafka's jars.\n");
  const Scratch own;
  const Scratch theirs;
  const Address address = free_address();
  const NodeProcess node(own, "");
  const Process kafka(theirs, kafka_command(theirs, address, *jars));
  connect_to(address);
  std::string name;
  int round = 0;
  const auto at = [](const Scratch& scratch, const Process& server, auto work) {
    return [&, work] {
      const uint64_t before = bytes_in(scratch.path() + "/data");
      Sample sample = timed(scratch, server, work);
      sample.disk_bytes = std::max(0.0, sample.disk_bytes - static_cast<double>(before));
      return sample;
    };
  };
  const std::vector<Contestant> all{
      {"Weir, publishing", "",
       at(own, node, [&] { publish_all(node, corpus, name = fmt::format("bench{}", ++round)); })},
      {"Kafka, publishing", "",
       at(theirs, kafka, [&] { publish_to_kafka(address, name, corpus); })},
      {"Weir, to a group", "", at(own, node, [&] { consume_in_group(node, name, corpus.size()); })},
      {"Kafka, to a group", "",
       at(theirs, kafka, [&] { consume_from_kafka(address, name, corpus.size()); })}};
  // The JVM compiles its hot paths meanwhile.
  take_turns(all, 3, [](auto&&...) {});
  compare("Beside Kafka", all, corpus, runs);
}

}  // namespace weir::bench
