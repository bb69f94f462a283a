#include "actors/io/kafka/connection.hpp"

#include <fmt/core.h>

#include <array>
#include <stdexcept>

#include "actors/plugins/common/network_options.hpp"
#include "actors/plugins/common/option_checks.hpp"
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

std::vector<Option> options_with(const std::vector<Option>& own) {
  std::vector<Option> options{{.name = "brokers",
                               .type = Option::Type::address,
                               .summary = "Some of the cluster's.",
                               .arity = Option::Arity::list,
                               .required = true}};
  options.insert(options.end(), own.begin(), own.end());
  options.insert(options.end(),
                 {client_tls_option(),
                  {.name = "sasl",
                   .type = Option::Type::section,
                   .fields = {{.name = "mechanism",
                               .type = Option::Type::choice,
                               .fallback = "PLAIN",
                               .choices = {"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}},
                              {.name = "user", .required = true},
                              {.name = "password", .required = true, .secret = true}}},
                  {.name = "properties",
                   .summary = "Further settings of librdkafka.",
                   .arity = Option::Arity::map,
                   .secret = true}});
  return options;
}

const otlp::Signal* signal_in(std::string_view format) {
  constexpr auto formats =
      std::to_array<std::string_view>({"otlp_logs", "otlp_metrics", "otlp_traces"});
  const auto* found = std::ranges::find(formats, format);
  return found == formats.end() ? nullptr : &otlp::signals.at(found - formats.begin());
}

Result<> check_topic(std::string_view name) {
  if (is_plain_name(name) && name.size() < 250) return {};
  return fail(Code::invalid, "a topic's name is made of letters, digits, '_', '-' and '.'");
}

Result<Properties> properties_of(const Setting& options, Properties defaults,
                                 const Properties& fixed) {
  Properties properties = std::move(defaults);
  const Setting& tls = options["tls"];
  const Setting& sasl = options["sasl"];
  properties.insert(
      {{"bootstrap.servers", join(options["brokers"].texts(), ",")},
       {"client.id", "weir"},
       {"security.protocol", fmt::format("{}{}", sasl ? "sasl_" : "", tls ? "ssl" : "plaintext")},
       {"reconnect.backoff.max.ms", "2000"}});
  for (const auto& [name, option] : {std::pair{"ssl.ca.location", &tls["ca"]},
                                     {"ssl.certificate.location", &tls["cert"]},
                                     {"ssl.key.location", &tls["key"]},
                                     {"sasl.mechanism", &sasl["mechanism"]},
                                     {"sasl.username", &sasl["user"]},
                                     {"sasl.password", &sasl["password"]}}) {
    if (*option) properties[name] = option->text;
  }
  for (const Setting& property : options["properties"].items) {
    if (fixed.contains(property.key))
      return fail(Code::invalid,
                  fmt::format("the property {} is Weir's to set", quote(property.key)));
    properties[property.key] = property.text;
  }
  for (const auto& [name, value] : fixed) properties[name] = value;
  WEIR_TRY(configure(properties));
  return properties;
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
