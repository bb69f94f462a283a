#include "actors/io/kafka/connection.hpp"

#include <fmt/core.h>

#include <array>
#include <memory>
#include <stdexcept>

#include "messages/base/text.hpp"

namespace weir::kafka {
namespace {

using Configuration = std::unique_ptr<rd_kafka_conf_t, decltype(&rd_kafka_conf_destroy)>;
using Reason = std::array<char, 512>;

Result<Configuration> configure(const Properties& properties) {
  Configuration configuration(rd_kafka_conf_new(), rd_kafka_conf_destroy);
  for (const auto& [name, value] : properties) {
    Reason reason{};
    const auto outcome = rd_kafka_conf_set(configuration.get(), name.c_str(), value.c_str(),
                                           reason.data(), reason.size());
    if (outcome == RD_KAFKA_CONF_OK) continue;
    // The library's reason would repeat the value, which may be a secret.
    return fail(Code::invalid,
                fmt::format(outcome == RD_KAFKA_CONF_UNKNOWN
                                ? fmt::runtime("librdkafka has no property {}")
                                : fmt::runtime("librdkafka does not take that value for {}"),
                            quote(name)));
  }
  return configuration;
}

}  // namespace

Result<> check_properties(const Properties& properties) {
  return configure(properties).map([](const Configuration&) {});
}

Connection::Connection(rd_kafka_type_t type, const Properties& properties,
                       void (*on_delivery)(rd_kafka_t*, const rd_kafka_message_t*, void*),
                       OnRebalance on_rebalance)
    : on_rebalance_(std::move(on_rebalance)) {
  Configuration configuration = std::move(configure(properties).value());
  rd_kafka_conf_set_opaque(configuration.get(), this);
  rd_kafka_conf_set_log_cb(configuration.get(),
                           [](const rd_kafka_t*, int, const char*, const char*) {});
  rd_kafka_conf_set_error_cb(
      configuration.get(), [](rd_kafka_t*, int code, const char* reason, void* opaque) {
        auto& self = *static_cast<Connection*>(opaque);
        // That all brokers are down follows the error that says why.
        if (code != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN || self.cause_.empty())
          self.cause_ = printable(reason);
        self.error_ = Error{code == RD_KAFKA_RESP_ERR__FATAL ? Code::internal : Code::unavailable,
                            "Kafka: " + self.cause_};
      });
  if (on_delivery != nullptr) rd_kafka_conf_set_dr_msg_cb(configuration.get(), on_delivery);
  if (on_rebalance_) {
    rd_kafka_conf_set_rebalance_cb(
        configuration.get(),
        [](rd_kafka_t*, rd_kafka_resp_err_t what, rd_kafka_topic_partition_list_t* partitions,
           void* opaque) { static_cast<Connection*>(opaque)->on_rebalance_(what, *partitions); });
  }
  Reason reason{};
  handle_ = rd_kafka_new(type, configuration.get(), reason.data(), reason.size());
  if (handle_ == nullptr) throw std::runtime_error(fmt::format("Kafka: {}", reason.data()));
  std::ignore = configuration.release();
}

Connection::~Connection() { rd_kafka_destroy_flags(handle_, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE); }

}  // namespace weir::kafka
