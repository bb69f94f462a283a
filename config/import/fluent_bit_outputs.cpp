#include <fmt/core.h>

#include "config/import/fluent_bit_plugins.hpp"
#include "messages/base/text.hpp"

namespace weir::importing::fluent_bit {
namespace {

YAML::Node over_http(const Block& output, const std::string& type, const char* port,
                     const std::string& path) {
  YAML::Node forwarder = plugin_of(type);
  forwarder["url"] =
      fmt::format("http{}://{}{}", output["tls"].flag() ? "s" : "",
                  address_of(output["host"].text("127.0.0.1"), output["port"].text(port)), path);
  for (const auto& [theirs, ours] :
       {std::pair{"tls.ca_file", "ca"}, {"tls.crt_file", "cert"}, {"tls.key_file", "key"}}) {
    if (output[theirs]) forwarder["tls"][ours] = output[theirs].text();
  }
  for (const Block& header : output["header"].items()) {
    const std::string text = header.text();
    std::string_view value = text;
    const std::string name(take_until(value, ' '));
    forwarder["headers"][name] = std::string(trim(value));
  }
  if (output["compress"].peek() == "gzip" && type != "remote_write")
    forwarder["compression"] = output["compress"].text();
  const Block user = output["http_user"];
  const Block password = output["http_passwd"];
  if (user && (type == "elasticsearch" || type == "loki")) {
    forwarder["user"] = user.text();
    forwarder["password"] = password.text();
  } else if (user && !contains(user.peek() + password.peek(), '$')) {
    forwarder["headers"]["Authorization"] = basic_authorization(user.text(), password.text());
  }
  return forwarder;
}

YAML::Node to_elasticsearch(const Block& output) {
  YAML::Node forwarder = over_http(output, "elasticsearch", "9200", output["path"].text());
  std::string index = output["index"].text("fluent-bit");
  if (output["logstash_format"].flag())
    index = output["logstash_prefix"].text("logstash") +
            output["logstash_prefix_separator"].text("-") + "{{format_time(time, " +
            literal_of(output["logstash_dateformat"].text("%Y.%m.%d")) + ")}}";
  forwarder["index"] = index;
  for (const char* key : {"suppress_type_name", "generate_id", "type"}) output[key].take();
  return forwarder;
}

YAML::Node to_loki(const Block& output, const YAML::Node& gatherer, YAML::Node sender) {
  YAML::Node forwarder = over_http(output, "loki", "3100", "");
  if (output["tenant_id"]) forwarder["headers"]["X-Scope-OrgID"] = output["tenant_id"].text();
  if (output["bearer_token"])
    forwarder["headers"]["Authorization"] = "Bearer " + output["bearer_token"].text();
  YAML::Node labels = plugin_of("set");
  for (const std::string& label :
       split(output["labels"].text("job=fluent-bit") + ',' + output["label_keys"].text(), ',')) {
    std::string_view value = trim(label);
    if (value.empty()) continue;
    std::string name(value.starts_with('$') ? "" : trim(take_until(value, '=')));
    value = trim(value);
    // A key alone is named by its last part.
    if (name.empty())
      name = split(std::string(value.substr(1, value.rfind("']") - 1)), '\'').back();
    const bool is_key = value.starts_with('$') && !value.starts_with("${");
    labels["compute"][name] = is_key ? field_of(std::string(value), gatherer) : literal_of(value);
    forwarder["labels"].push_back(name);
  }
  sender["filters"].push_back(labels);
  return forwarder;
}

}  // namespace

YAML::Node forwarder_of(const Block& output, const YAML::Node& gatherer, const YAML::Node& sender) {
  const std::string name = to_lower(output["name"].text());
  if (name == "es" || name == "opensearch") return to_elasticsearch(output);
  if (name == "loki") return to_loki(output, gatherer, sender);
  if (name == "opentelemetry") return over_http(output, "otlp", "80", "");
  if (name == "prometheus_remote_write")
    return over_http(output, "remote_write", "80", output["uri"].text("/"));
  if (!contains(std::array{"http", "file", "stdout", "tcp", "kafka"}, name) ||
      (name != "http" && output["tls"].flag())) {
    output.leave_out(name == "forward" ? "to another Weir, use the 'weir' forwarder"
                                       : "Weir has no forwarder for the output " + quote(name));
    return {};
  }
  YAML::Node forwarder =
      name == "http" ? over_http(output, name, "80", output["uri"].text("/")) : plugin_of(name);
  forwarder["format"] = output["format"].text() == "json" && name == "http" ? "json_array" : "json";
  output.note(
      "Weir's JSON has the keys 'time', 'body' and 'attributes', in place of Fluent Bit's formats");
  if (name == "file")
    forwarder["path"] = output["path"].text(".") + '/' + output["file"].text("weir.log");
  if (name == "tcp")
    forwarder["address"] =
        address_of(output["host"].text("127.0.0.1"), output["port"].text("5170"));
  if (name != "kafka") return forwarder;
  forwarder["brokers"] = list_of(output["brokers"].text());
  forwarder["topic"] = list_of(output["topics"].text("fluent-bit"))[0];
  for (const std::string& key : output.keys()) {
    if (key.starts_with("rdkafka.")) forwarder["properties"][key.substr(8)] = output[key].text();
  }
  return forwarder;
}

}  // namespace weir::importing::fluent_bit
