#pragma once

#include <librdkafka/rdkafka.h>

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "config/option.hpp"
#include "messages/codecs/otlp/otlp.hpp"

/// What the Kafka gatherer and forwarder have in common.
namespace weir::kafka {

using Properties = std::map<std::string, std::string>;

/// `brokers`, then `own`, then `tls`, `sasl` and `properties`.
std::vector<Option> options_with(const std::vector<Option>& own);
Result<> check_topic(std::string_view name);

/// Null unless it is `otlp_logs`, `otlp_metrics` or `otlp_traces`. A record does not say which.
const otlp::Signal* signal_in(std::string_view format);

/// librdkafka's settings: `defaults`, then the user's, then `fixed`, on which Weir's promises rest.
/// An error names one that it does not take.
Result<Properties> properties_of(const Setting& options, Properties defaults,
                                 const Properties& fixed);

/// A producer or a consumer.
class Connection {
 public:
  using OnRebalance =
      std::function<void(rd_kafka_resp_err_t, const rd_kafka_topic_partition_list_t&)>;

  /// `on_delivery` is a producer's callback, and `on_rebalance` a consumer's.
  Connection(rd_kafka_type_t type, const Properties& properties,
             void (*on_delivery)(rd_kafka_t*, const rd_kafka_message_t*, void*) = nullptr,
             OnRebalance on_rebalance = {});
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  [[nodiscard]] rd_kafka_t* get() const { return handle_; }

  /// The last error that polling has brought since this was last called.
  std::optional<Error> take_error() { return std::exchange(error_, std::nullopt); }

 private:
  rd_kafka_t* handle_ = nullptr;
  std::optional<Error> error_;
  std::string cause_;
  OnRebalance on_rebalance_;
};

}  // namespace weir::kafka
