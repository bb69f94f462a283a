#include <fmt/core.h>

#include "config/import/foreign_config.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/text/url.hpp"

namespace weir::importing {
namespace {

constexpr auto prometheus_alternatives = std::to_array<Alternative>({
    {"*.insecure_skip_verify", "Weir always checks certificates"},
    {"*_sd_configs*", "list those targets in a file, under 'file_sd_configs'"},
    {"*.queue_config.*", "samples wait in the pipe's queue, on disk"},
    {"*_limit", "apm.metrics has the caps on series"},
    {"*.password_file", "write the header Authorization under 'headers'"},
    {"remote_read*", "queries read only what Weir has stored"},
    {"storage.*", "apm.retention.metrics says how long samples are kept"},
});

void copy_keys(const Block& from, YAML::Node to,
               std::initializer_list<std::pair<const char*, const char*>> names) {
  for (const auto& [theirs, ours] : names) {
    if (from[theirs]) to[ours] = from[theirs].copy();
  }
}

void import_tls_config(const Block& client, bool uses_tls, YAML::Node to) {
  const Block tls = client["tls_config"];
  if (to_lower(tls["insecure_skip_verify"].peek()) == "false") tls["insecure_skip_verify"].take();
  if (uses_tls) to["tls"] = YAML::Node(YAML::NodeType::Map);
  for (const std::string name : {"ca", "cert", "key"}) {
    if (tls[name + "_file"]) to["tls"][name] = tls[name + "_file"].file_path();
  }
}

void import_authorization(const Block& client, YAML::Node to) {
  copy_keys(client, to, {{"headers", "headers"}});
  const auto secret = [](const Block& text, const Block& file) {
    return file ? "${file:" + file.file_path() + '}' : text ? text.copy().Scalar() : "";
  };
  const Block given = client["authorization"];
  const std::string token = secret(client["bearer_token"], client["bearer_token_file"]) +
                            secret(given["credentials"], given["credentials_file"]);
  if (token.starts_with("${file:"))
    client.note(client.path() + ": Weir reads its token's file only when it starts or reloads");
  if (!token.empty()) to["headers"]["Authorization"] = given["type"].text("Bearer") + ' ' + token;
  if (const Block basic = client["basic_auth"]; basic["password"])
    to["headers"]["Authorization"] =
        basic_authorization(basic["username"].text(), basic["password"].text());
}

void import_pod_discovery(const Block& config, YAML::Node gatherer) {
  if (config["role"].text() != "pod") return config.leave_out("Weir discovers only pods");
  YAML::Node made;
  made["role"] = "pod";
  copy_keys(config, made, {{"api_server", "api_server"}});
  if (const Block names = config["namespaces"]["names"]) made["namespaces"]["names"] = names.copy();
  for (const Block& selector : config["selectors"].items()) {
    if (selector["role"].text() == "pod")
      copy_keys(selector, made, {{"label", "label_selector"}, {"field", "field_selector"}});
  }
  for (const Block& file :
       {config["bearer_token_file"], config["authorization"]["credentials_file"]}) {
    if (file) made["token_file"] = file.file_path();
  }
  import_tls_config(config, false, made);
  gatherer["kubernetes_sd_configs"].push_back(made);
}

std::string path_with_query(const Block& job) {
  std::string path = job["metrics_path"].text("/metrics");
  char separator = '?';
  for (const std::string& name : job["params"].keys()) {
    for (const Block& value : job["params"][name].items()) {
      path += std::exchange(separator, '&') + name + '=' + url_encoded(value.text());
    }
  }
  return path;
}

/// Null if it has no targets that Weir can find.
YAML::Node import_job(const Block& job, const Block& global) {
  YAML::Node gatherer = plugin_of("prometheus");
  copy_keys(job, gatherer, {{"static_configs", "static_configs"}});
  for (const Block& config : job["file_sd_configs"].items()) {
    YAML::Node made;
    for (const Block& file : config["files"].items()) made["files"].push_back(file.file_path());
    copy_keys(config, made, {{"refresh_interval", "refresh_interval"}});
    gatherer["file_sd_configs"].push_back(made);
  }
  for (const Block& config : job["kubernetes_sd_configs"].items())
    import_pod_discovery(config, gatherer);
  if (gatherer.size() == 1) return {};
  gatherer["interval"] = job["scrape_interval"].text(global["scrape_interval"].text("1m"));
  copy_keys(global, gatherer, {{"scrape_timeout", "timeout"}});
  if (const std::string path = path_with_query(job); path != "/metrics") gatherer["path"] = path;
  copy_keys(job, gatherer,
            {{"job_name", "job"},
             {"scrape_timeout", "timeout"},
             {"honor_labels", "honor_labels"},
             {"honor_timestamps", "honor_timestamps"},
             {"relabel_configs", "relabel_configs"},
             {"metric_relabel_configs", "metric_relabel_configs"}});
  // With `tls`, Weir scrapes over HTTPS.
  if (job["scheme"].text() == "https") import_tls_config(job, true, gatherer);
  import_authorization(job, gatherer);
  return gatherer;
}

YAML::Node import_remote_writes(const Block& root) {
  YAML::Node senders;
  senders["store"]["forwarders"] = list_of("apm");
  const Block labels = root["global"]["external_labels"];
  for (const Block& remote : root["remote_write"].items()) {
    // Without them it would get series that it must not have, or cannot tell apart.
    if (remote["write_relabel_configs"]) {
      remote.leave_out("write its 'write_relabel_configs' as a sender's filters");
      continue;
    }
    YAML::Node forwarder = plugin_of("remote_write");
    copy_keys(remote, forwarder, {{"url", "url"}, {"remote_timeout", "timeout"}});
    if (fits("*.v2.*", remote["protobuf_message"].text())) forwarder["version"] = 2;
    import_tls_config(remote, false, forwarder);
    import_authorization(remote, forwarder);
    YAML::Node sender = senders[fresh_name(remote["name"].text("remote"), senders)];
    for (const std::string& name : labels.keys()) {
      YAML::Node filter = plugin_of("set");
      filter["when"] = fmt::format("not attributes.{} exists", name);
      filter["attributes"][name] = labels[name].copy();
      sender["filters"].push_back(filter);
    }
    sender["forwarders"].push_back(forwarder);
  }
  return senders;
}

YAML::Node import_alerts(const Block& root) {
  YAML::Node alerts;
  for (const Block& file : root["rule_files"].items())
    alerts["rule_files"].push_back(file.file_path());
  copy_keys(root["global"], alerts,
            {{"evaluation_interval", "interval"}, {"external_labels", "external_labels"}});
  for (const Block& manager : root["alerting"]["alertmanagers"].items()) {
    if (manager["api_version"].peek() == "v2") manager["api_version"].take();
    for (const Block& group : manager["static_configs"].items()) {
      for (const Block& target : group["targets"].items()) {
        YAML::Node made;
        made["url"] =
            manager["scheme"].text("http") + "://" + target.text() + manager["path_prefix"].text();
        copy_keys(manager, made, {{"timeout", "timeout"}});
        import_tls_config(manager, false, made);
        import_authorization(manager, made);
        alerts["alertmanagers"].push_back(made);
      }
    }
  }
  return alerts;
}

Result<YAML::Node> translate_prometheus(const Block& root) {
  if (!root["scrape_configs"] && !root["global"] && !root["rule_files"])
    return fail(Code::invalid, "it has no 'scrape_configs', so it is not a config of Prometheus's");
  YAML::Node config;
  if (const YAML::Node alerts = import_alerts(root); alerts.size() > 0) config["alerts"] = alerts;
  YAML::Node pipes(YAML::NodeType::Map);
  const YAML::Node senders = import_remote_writes(root);
  for (const Block& job : root["scrape_configs"].items()) {
    const YAML::Node gatherer = import_job(job, root["global"]);
    if (gatherer.IsNull()) {
      job.leave_out(fmt::format(
          "Weir cannot find the targets of {}; list them in a file, under 'file_sd_configs'",
          quote(job["job_name"].peek())));
      continue;
    }
    YAML::Node pipe = pipes[fresh_name(job["job_name"].peek(), pipes)];
    pipe["gatherer"] = gatherer;
    pipe["senders"] = YAML::Clone(senders);
  }
  config["pipes"] = pipes;
  return config;
}

}  // namespace

Result<Imported> from_prometheus(std::string_view text, const std::string& file,
                                 const Variables& /*variables*/) {
  WEIR_LET(document, load_foreign_yaml(text, file));
  return convert(document, {file}, prometheus_alternatives, translate_prometheus);
}

}  // namespace weir::importing
