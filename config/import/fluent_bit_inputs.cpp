#include <fmt/core.h>

#include "config/import/fluent_bit_plugins.hpp"
#include "messages/base/text.hpp"

namespace weir::importing::fluent_bit {
namespace {

/// Fluent Bit's name, Weir's, and the usual port.
constexpr auto listeners = std::to_array<std::array<const char*, 3>>({
    {"forward", "fluent", "24224"},
    {"tcp", "tcp", "5170"},
    {"syslog", "syslog", "5140"},
    {"statsd", "statsd", "8125"},
    {"http", "http", "9880"},
    {"elasticsearch", "elasticsearch", "9200"},
    {"splunk", "splunk_hec", "8088"},
    {"opentelemetry", "otlp", "4318"},
    {"prometheus_remote_write", "remote_write", "8080"},
});

constexpr std::string_view pods_folder = "/var/log/containers/";

/// The links in that folder are called `POD_NAMESPACE_CONTAINER-ID.log`.
void select_pods(const char* type, const Block& patterns, YAML::Node gatherer) {
  if (!patterns || patterns.text() == std::string(pods_folder) + "*.log") return;
  std::vector<std::string> tests;
  for (const std::string& pattern : split(patterns.text(), ','))
    tests.push_back(
        matching(R"(concat(attributes.k8s.pod.name, "_", attributes.k8s.namespace.name, "_", )"
                 R"(attributes.k8s.container.name, "-0.log"))",
                 std::string(trim(pattern.substr(pattern.rfind('/') + 1))), Wildcards::of_paths));
  YAML::Node filter = plugin_of(type);
  filter["when"] = join(tests, " or ");
  gatherer["filters"].push_back(filter);
}

YAML::Node tail_of(const Block& input, const Block& parsers) {
  const bool reads_pods = std::ranges::all_of(
      split(input["path"].text("-"), ','),
      [](const std::string& path) { return trim(path).starts_with(pods_folder); });
  YAML::Node gatherer = plugin_of(reads_pods ? "kubernetes" : "file");
  if (!input["read_from_head"].flag())
    input.note("Weir reads files from their start, so it also sends what they have now");
  if (!reads_pods) gatherer["paths"] = list_of(input["path"].text());
  if (!reads_pods && input["exclude_path"])
    gatherer["exclude"] = list_of(input["exclude_path"].text());
  add_multiline_parsers(input["multiline.parser"], gatherer);
  if (input["parser"]) add_parser(input["parser"], parsers, "", gatherer);
  if (reads_pods) select_pods("keep", input["path"], gatherer);
  if (reads_pods) select_pods("drop", input["exclude_path"], gatherer);
  return gatherer;
}

YAML::Node journal_of(const Block& input) {
  YAML::Node gatherer = plugin_of("journald");
  if (input["path"]) gatherer["directory"] = input["path"].text();
  if (input["read_from_tail"].flag()) gatherer["from"] = "latest";
  std::map<std::string, std::vector<std::string>> wanted;
  for (const Block& match : input["systemd_filter"].items()) {
    const std::string text = match.text();
    std::string_view value = text;
    const std::string field(take_until(value, '='));
    wanted[field].push_back(literal_of(value));
  }
  std::vector<std::string> tests;
  for (const auto& [field, values] : wanted)
    tests.push_back(fmt::format("attributes.{} in [{}]", field, join(values, ", ")));
  if (tests.empty()) return gatherer;
  YAML::Node filter = plugin_of("keep");
  filter["when"] =
      join(tests, to_lower(input["systemd_filter_type"].text()) == "and" ? " and " : " or ");
  gatherer["filters"].push_back(filter);
  return gatherer;
}

YAML::Node listener_of(const Block& input, const std::string& type, const char* port,
                       YAML::Node servers) {
  YAML::Node gatherer = plugin_of(type);
  const bool has_own_port = contains(std::array{"fluent", "syslog", "statsd"}, type);
  YAML::Node server = has_own_port ? gatherer : plugin_of(type == "tcp" ? "tcp" : "http");
  server["listen"] = address_of(input["listen"].text("0.0.0.0"), input["port"].text(port));
  if (input["tls"].flag()) {
    server["tls"]["cert"] = input["tls.crt_file"].text();
    server["tls"]["key"] = input["tls.key_file"].text();
    if (input["tls.verify_client_cert"].flag()) server["tls"]["ca"] = input["tls.ca_file"].text();
  }
  if (input["shared_key"] && type == "fluent") gatherer["shared_key"] = input["shared_key"].text();
  if (has_own_port) return gatherer;
  // One that asks for a token must not be opened. The node then says that it lacks tokens.
  if (type != "tcp" && !input["splunk_token"]) server["open"] = true;
  const std::string name = fresh_name(type, servers);
  servers[name] = server;
  gatherer["server"] = name;
  return gatherer;
}

}  // namespace

YAML::Node gatherer_of(const Block& input, const Block& parsers, YAML::Node servers) {
  const std::string name = to_lower(input["name"].text());
  if (name == "tail") return tail_of(input, parsers);
  if (name == "systemd") return journal_of(input);
  if (name == "prometheus_scrape") {
    YAML::Node gatherer = plugin_of("prometheus");
    gatherer["targets"] =
        list_of(address_of(input["host"].text("localhost"), input["port"].text("9100")));
    gatherer["path"] = input["metrics_path"].text("/metrics");
    gatherer["interval"] = input["scrape_interval"].text("10s");
    return gatherer;
  }
  const auto* known =
      std::ranges::find(listeners, name, [](const auto& one) { return std::string(one[0]); });
  const std::string mode = name == "syslog" ? to_lower(input["mode"].text("unix_udp")) : "";
  if (known == listeners.end() || mode.starts_with("unix") || input["unix_path"]) {
    input.leave_out(known == listeners.end() ? "Weir does not know the input " + quote(name)
                                             : "Weir listens on no Unix socket");
    return {};
  }
  YAML::Node gatherer = listener_of(input, known->at(1), known->at(2), servers);
  if (!mode.empty()) gatherer["transport"] = list_of(mode);
  if (!mode.empty() && input["parser"].peek().starts_with("syslog-")) input["parser"].take();
  if (name == "http" || (name == "tcp" && input["format"].text("json") == "json"))
    gatherer["parser"].push_back(plugin_of("json"));
  if (name == "http") gatherer["path"] = "/*";
  if (name == "opentelemetry")
    input.note(input.path() + ": for OTLP over gRPC, add a 'grpc' server on another port");
  return gatherer;
}

}  // namespace weir::importing::fluent_bit
