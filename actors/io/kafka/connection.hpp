#pragma once

#include <librdkafka/rdkafka.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "messages/base/result.hpp"

namespace weir::kafka {

using Properties = std::map<std::string, std::string>;

/// An error names one that librdkafka does not take.
Result<> check_properties(const Properties& properties);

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
