#include "actors/plugins/common/kafka_options.hpp"

#include <fmt/core.h>

#include <array>

#include "actors/plugins/common/network_options.hpp"
#include "actors/plugins/common/plugin.hpp"
#include "messages/base/text.hpp"

namespace weir::kafka {

std::vector<Option> options_with(const std::vector<Option>& own) {
  std::vector<Option> options{
      address_option("brokers", "Some of the cluster's.", mandatory).list()};
  options.insert(options.end(), own.begin(), own.end());
  options.insert(options.end(),
                 {client_tls_option(),
                  section_option("sasl", {},
                                 {choice_option("mechanism", "", "PLAIN",
                                                {"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}),
                                  text_option("user", "", mandatory),
                                  text_option("password", "", mandatory).as_secret()}),
                  text_option("properties", "Further settings of librdkafka.").map().as_secret()});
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
      return fail(Code::invalid, "the property {} is Weir's to set", quote(property.key));
    properties[property.key] = property.text;
  }
  for (const auto& [name, value] : fixed) properties[name] = value;
  WEIR_TRY(check_properties(properties));
  return properties;
}

}  // namespace weir::kafka
