#include "nodes/assembly/filter_table.hpp"

#include "actors/plugins/filters/attributes.hpp"
#include "actors/plugins/filters/drop.hpp"
#include "actors/plugins/filters/metric.hpp"
#include "actors/plugins/filters/redact.hpp"
#include "actors/plugins/filters/route.hpp"
#include "actors/plugins/filters/sample.hpp"
#include "actors/plugins/filters/set.hpp"
#include "actors/plugins/filters/throttle.hpp"
#include "actors/plugins/parsers/access_log.hpp"
#include "actors/plugins/parsers/container.hpp"
#include "actors/plugins/parsers/csv.hpp"
#include "actors/plugins/parsers/json.hpp"
#include "actors/plugins/parsers/logfmt.hpp"
#include "actors/plugins/parsers/multiline.hpp"
#include "actors/plugins/parsers/regex.hpp"
#include "actors/plugins/parsers/syslog.hpp"
#include "actors/plugins/parsers/timestamp.hpp"

namespace weir {

PluginTable filter_plugins() {
  // clang-format off
  return {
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
  };
  // clang-format on
}

}  // namespace weir
