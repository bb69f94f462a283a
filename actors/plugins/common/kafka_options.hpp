#pragma once

#include "actors/io/kafka/connection.hpp"
#include "config/option.hpp"
#include "messages/codecs/otlp/otlp.hpp"

/// The options that the Kafka gatherer and forwarder have in common.
namespace weir::kafka {

/// `brokers`, then `own`, then `tls`, `sasl` and `properties`.
std::vector<Option> options_with(const std::vector<Option>& own);
Result<> check_topic(std::string_view name);

/// Null unless it is `otlp_logs`, `otlp_metrics` or `otlp_traces`. A record does not say which.
const otlp::Signal* signal_in(std::string_view format);

/// librdkafka's settings: `defaults`, then the user's, then `fixed`, on which Weir's promises rest.
Result<Properties> properties_of(const Setting& options, Properties defaults,
                                 const Properties& fixed);

}  // namespace weir::kafka
