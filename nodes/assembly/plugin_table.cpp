#include "nodes/assembly/plugin_table.hpp"

#include "actors/apm/plugin.hpp"
#include "actors/plugins/fetchers/archive.hpp"
#include "actors/plugins/fetchers/file.hpp"
#include "actors/plugins/fetchers/kafka.hpp"
#include "actors/plugins/fetchers/prometheus.hpp"
#include "actors/plugins/fetchers/stream.hpp"
#include "actors/plugins/forwarders/archive.hpp"
#include "actors/plugins/forwarders/clickhouse.hpp"
#include "actors/plugins/forwarders/fallbackers.hpp"
#include "actors/plugins/forwarders/file.hpp"
#include "actors/plugins/forwarders/http.hpp"
#include "actors/plugins/forwarders/otlp.hpp"
#include "actors/plugins/forwarders/skywalking.hpp"
#include "actors/plugins/forwarders/tcp.hpp"
#include "actors/plugins/receivers/grpc.hpp"
#include "actors/plugins/receivers/http.hpp"
#include "actors/plugins/receivers/otlp.hpp"
#include "actors/plugins/receivers/scribe.hpp"
#include "actors/plugins/receivers/skywalking.hpp"
#include "actors/plugins/receivers/syslog.hpp"
#include "actors/plugins/receivers/tcp.hpp"
#include "nodes/assembly/filter_table.hpp"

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
      retry_fallbacker(),
      dead_letter_fallbacker(),
      none_fallbacker(),
  };
  // clang-format on
  std::ranges::move(filter_plugins(), std::back_inserter(plugins));
  std::ranges::stable_sort(plugins, {}, [](const Plugin& plugin) { return plugin.info.role; });
  return plugins;
}

}  // namespace weir
