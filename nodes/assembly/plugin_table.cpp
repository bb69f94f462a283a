#include "nodes/assembly/plugin_table.hpp"

#include "actors/apm/plugin.hpp"
#include "actors/plugins/fetchers/archive.hpp"
#include "actors/plugins/fetchers/file.hpp"
#include "actors/plugins/fetchers/kafka.hpp"
#include "actors/plugins/fetchers/prometheus.hpp"
#include "actors/plugins/fetchers/stream.hpp"
#include "actors/plugins/filters/attributes.hpp"
#include "actors/plugins/filters/drop.hpp"
#include "actors/plugins/filters/metric.hpp"
#include "actors/plugins/filters/redact.hpp"
#include "actors/plugins/filters/route.hpp"
#include "actors/plugins/filters/sample.hpp"
#include "actors/plugins/filters/set.hpp"
#include "actors/plugins/filters/throttle.hpp"
#include "actors/plugins/forwarders/archive.hpp"
#include "actors/plugins/forwarders/clickhouse.hpp"
#include "actors/plugins/forwarders/fallbackers.hpp"
#include "actors/plugins/forwarders/file.hpp"
#include "actors/plugins/forwarders/http.hpp"
#include "actors/plugins/forwarders/kafka.hpp"
#include "actors/plugins/forwarders/otlp.hpp"
#include "actors/plugins/forwarders/skywalking.hpp"
#include "actors/plugins/forwarders/tcp.hpp"
#include "actors/plugins/parsers/access_log.hpp"
#include "actors/plugins/parsers/container.hpp"
#include "actors/plugins/parsers/csv.hpp"
#include "actors/plugins/parsers/json.hpp"
#include "actors/plugins/parsers/logfmt.hpp"
#include "actors/plugins/parsers/multiline.hpp"
#include "actors/plugins/parsers/regex.hpp"
#include "actors/plugins/parsers/syslog.hpp"
#include "actors/plugins/parsers/timestamp.hpp"
#include "actors/plugins/receivers/grpc.hpp"
#include "actors/plugins/receivers/http.hpp"
#include "actors/plugins/receivers/otlp.hpp"
#include "actors/plugins/receivers/scribe.hpp"
#include "actors/plugins/receivers/skywalking.hpp"
#include "actors/plugins/receivers/syslog.hpp"
#include "actors/plugins/receivers/tcp.hpp"
#include "nodes/assembly/weir_forwarder.hpp"

namespace weir {

PluginTable builtin_plugins() {
  // clang-format off
  PluginTable plugins{
      tcp_server(),
      grpc_server(),
      http_server(),
      tcp_gatherer(),
      otlp_gatherer(),
      skywalking_gatherer(),
      scribe_gatherer(),
      syslog_gatherer(),
      http_gatherer(),
      prometheus_gatherer(),
      kafka_gatherer(),
      file_gatherer(),
      stream_gatherer(),
      archive_gatherer(),
      json_parser(),
      csv_parser(),
      logfmt_parser(),
      regex_parser(),
      syslog_parser(),
      access_log_parser(),
      container_parser(),
      multiline_parser(),
      timestamp_parser(),
      drop_filter(),
      keep_filter(),
      set_filter(),
      rename_filter(),
      remove_filter(),
      redact_filter(),
      sample_filter(),
      throttle_filter(),
      dedupe_filter(),
      route_filter(),
      metric_filter(),
      file_forwarder(),
      stdout_forwarder(),
      tcp_forwarder(),
      otlp_forwarder(),
      skywalking_forwarder(),
      http_forwarder(),
      kafka_forwarder(),
      clickhouse_forwarder(),
      archive_forwarder(),
      apm::forwarder(),
      weir_forwarder(),
      retry_fallbacker(),
      dead_letter_fallbacker(),
      none_fallbacker(),
  };
  // clang-format on
  std::ranges::stable_sort(plugins, {}, [](const Plugin& plugin) { return plugin.info.role; });
  return plugins;
}

}  // namespace weir
