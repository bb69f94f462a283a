// OTLP's messages, from the field numbers of its specification, and how its records are shown.

#include <fmt/core.h>

#include "messages/codecs/otlp/otlp.hpp"
#include "messages/model/metric.hpp"

namespace weir::otlp {
namespace {

using Bindings = std::vector<proto::Binding>;
using native::Form;

// clang-format off
// NOLINTBEGIN(bugprone-suspicious-missing-comma): long definitions go on in the next line.
constexpr auto definitions = std::to_array<std::string_view>({
  "AnyValue: 1 stringValue text, 2 boolValue flag, 3 intValue int64, 4 doubleValue real,"
  " 5 arrayValue ArrayValue, 6 kvlistValue KeyValueList, 7 bytesValue bytes",
  "ArrayValue: 1 values AnyValue[]",
  "KeyValueList: 1 values KeyValue[]",
  "KeyValue: 1 key text, 2 value AnyValue",
  "Scope: 1 name text, 2 version text, 3 attributes KeyValue[], 4 droppedAttributesCount uint32",
  "Resource: 1 attributes KeyValue[], 2 droppedAttributesCount uint32, 3 entityRefs EntityRef[]",
  "EntityRef: 1 schemaUrl text, 2 type text, 3 idKeys text[], 4 descriptionKeys text[]",
  "Envelope: 1 resource ResourceMetrics, 2 scope ScopeMetrics, 3 metric Metric",
  "Failure: 1 code int32, 2 message text",

  "SpansRequest: 1 resourceSpans ResourceSpans[]",
  "SpansResponse: 1 partialSuccess SpansRejected",
  "SpansRejected: 1 rejectedSpans int64, 2 errorMessage text",
  "ResourceSpans: 1 resource Resource, 2 scopeSpans ScopeSpans[], 3 schemaUrl text",
  "ScopeSpans: 1 scope Scope, 2 spans Span[], 3 schemaUrl text",
  "Span: 1 traceId id16, 2 spanId id8, 3 traceState text, 4 parentSpanId id8, 5 name text,"
  " 6 kind SpanKind, 7 startTimeUnixNano fixed64, 8 endTimeUnixNano fixed64,"
  " 9 attributes KeyValue[], 10 droppedAttributesCount uint32, 11 events SpanEvent[],"
  " 12 droppedEventsCount uint32, 13 links Link[], 14 droppedLinksCount uint32,"
  " 15 status Status, 16 flags fixed32",
  "SpanEvent: 1 timeUnixNano fixed64, 2 name text, 3 attributes KeyValue[],"
  " 4 droppedAttributesCount uint32",
  "Link: 1 traceId id16, 2 spanId id8, 3 traceState text, 4 attributes KeyValue[],"
  " 5 droppedAttributesCount uint32, 6 flags fixed32",
  "Status: 2 message text, 3 code StatusCode",
  "SpanKind= SPAN_KIND_, UNSPECIFIED, INTERNAL, SERVER, CLIENT, PRODUCER, CONSUMER",
  "StatusCode= STATUS_CODE_, UNSET, OK, ERROR",

  "LogsRequest: 1 resourceLogs ResourceLogs[]",
  "LogsResponse: 1 partialSuccess LogsRejected",
  "LogsRejected: 1 rejectedLogRecords int64, 2 errorMessage text",
  "ResourceLogs: 1 resource Resource, 2 scopeLogs ScopeLogs[], 3 schemaUrl text",
  "ScopeLogs: 1 scope Scope, 2 logRecords LogRecord[], 3 schemaUrl text",
  "LogRecord: 1 timeUnixNano fixed64, 2 severityNumber Severity, 3 severityText text,"
  " 5 body AnyValue, 6 attributes KeyValue[], 7 droppedAttributesCount uint32, 8 flags fixed32,"
  " 9 traceId id16, 10 spanId id8, 11 observedTimeUnixNano fixed64, 12 eventName text",
  "Severity= SEVERITY_NUMBER_, UNSPECIFIED, TRACE, TRACE2, TRACE3, TRACE4, DEBUG, DEBUG2, DEBUG3,"
  " DEBUG4, INFO, INFO2, INFO3, INFO4, WARN, WARN2, WARN3, WARN4, ERROR, ERROR2, ERROR3, ERROR4,"
  " FATAL, FATAL2, FATAL3, FATAL4",

  "MetricsRequest: 1 resourceMetrics ResourceMetrics[]",
  "MetricsResponse: 1 partialSuccess MetricsRejected",
  "MetricsRejected: 1 rejectedDataPoints int64, 2 errorMessage text",
  "ResourceMetrics: 1 resource Resource, 2 scopeMetrics ScopeMetrics[], 3 schemaUrl text",
  "ScopeMetrics: 1 scope Scope, 2 metrics Metric[], 3 schemaUrl text",
  "Metric: 1 name text, 2 description text, 3 unit text, 5 gauge Gauge, 7 sum Sum,"
  " 9 histogram Histogram, 10 exponentialHistogram Exponential, 11 summary Summary,"
  " 12 metadata KeyValue[]",
  "Gauge: 1 dataPoints NumberPoint[]",
  "Sum: 1 dataPoints NumberPoint[], 2 aggregationTemporality Temporality, 3 isMonotonic flag",
  "Histogram: 1 dataPoints HistogramPoint[], 2 aggregationTemporality Temporality",
  "Exponential: 1 dataPoints ExponentialPoint[], 2 aggregationTemporality Temporality",
  "Summary: 1 dataPoints SummaryPoint[]",
  "NumberPoint: 2 startTimeUnixNano fixed64, 3 timeUnixNano fixed64, 4 asDouble real,"
  " 5 exemplars Exemplar[], 6 asInt sfixed64, 7 attributes KeyValue[], 8 flags uint32",
  "HistogramPoint: 2 startTimeUnixNano fixed64, 3 timeUnixNano fixed64, 4 count fixed64,"
  " 5 sum real, 6 bucketCounts fixed64[], 7 explicitBounds real[], 8 exemplars Exemplar[],"
  " 9 attributes KeyValue[], 10 flags uint32, 11 min real, 12 max real",
  "ExponentialPoint: 1 attributes KeyValue[], 2 startTimeUnixNano fixed64,"
  " 3 timeUnixNano fixed64, 4 count fixed64, 5 sum real, 6 scale sint32, 7 zeroCount fixed64,"
  " 8 positive Buckets, 9 negative Buckets, 10 flags uint32, 11 exemplars Exemplar[],"
  " 12 min real, 13 max real, 14 zeroThreshold real",
  "Buckets: 1 offset sint32, 2 bucketCounts uint64[]",
  "SummaryPoint: 2 startTimeUnixNano fixed64, 3 timeUnixNano fixed64, 4 count fixed64,"
  " 5 sum real, 6 quantileValues Quantile[], 7 attributes KeyValue[], 8 flags uint32",
  "Quantile: 1 quantile real, 2 value real",
  "Exemplar: 2 timeUnixNano fixed64, 3 asDouble real, 4 spanId id8, 5 traceId id16,"
  " 6 asInt sfixed64, 7 filteredAttributes KeyValue[]",
  "Temporality= AGGREGATION_TEMPORALITY_, UNSPECIFIED, DELTA, CUMULATIVE",
});
// NOLINTEND(bugprone-suspicious-missing-comma)
// clang-format on

Form enveloped(const std::string& record, Bindings bindings, std::vector<std::string_view> times) {
  // Last, since its names have no prefix and so take whatever is new.
  bindings.push_back({"attributes", ""});
  const Bindings scope{{"name", "name"}, {"version", "version"}, {"attributes", "attributes."}};
  return {.definition = &schema()[record],
          .bindings = std::move(bindings),
          .times = std::move(times),
          .envelope = &schema()["Envelope"],
          .envelope_bindings = {{"resource", "", {{"resource", "resource.", {{"attributes", ""}}}}},
                                {"scope", "", {{"scope", "scope.", scope}}}}};
}

Form span_form() {
  Form form = enveloped(
      "Span",
      {{"name", proto::body_name},
       {"traceId", "trace_id"},
       {"spanId", "span_id"},
       {"parentSpanId", "parent_span_id"},
       {"traceState", "trace_state"},
       {"kind", "span.kind"},
       {"status", "span.", {{"code", "status"}, {"message", "status_message"}}},
       {"events", "span.events.", {{"name", "name"}, {"timeUnixNano", "time"}, {"attributes", ""}}},
       {"links",
        "span.links.",
        {{"traceId", "trace_id"}, {"spanId", "span_id"}, {"attributes", ""}}}},
      {"startTimeUnixNano"});
  form.complete = [](std::string_view span, std::string_view, OwnedEvent& plain) {
    const uint64_t start = proto::find(span, 7).bits;
    const uint64_t end = proto::find(span, 8).bits;
    if (end != 0) plain.attributes.set("span.duration_ns", static_cast<int64_t>(end - start));
  };
  return form;
}

Form log_form() {
  return enveloped("LogRecord",
                   {{"body", proto::body_name},
                    {"severityText", "severity"},
                    {"severityNumber", "severity_level"},
                    {"traceId", "trace_id"},
                    {"spanId", "span_id"},
                    {"eventName", "event_name"}},
                   {"timeUnixNano", "observedTimeUnixNano"});
}

std::string_view type_of(const proto::Field& data) {
  switch (data.number) {
    case 5: return "gauge";
    case 9: return "histogram";
    case 10: return "exponential_histogram";
    case 11: return "summary";
    default:
      return proto::find(data.bytes, 2).bits == 1   ? "delta"
             : proto::find(data.bytes, 3).bits != 0 ? "counter"
                                                    : "sum";
  }
}

void complete_point(std::string_view /*point*/, std::string_view envelope, OwnedEvent& plain) {
  AttributeList labels;
  const Attributes all = plain.attributes.view();
  all.for_each([&](const Attribute& attribute) {
    const auto has = [&](std::string_view prefix) { return attribute.name.starts_with(prefix); };
    if (std::ranges::none_of(std::array{"metric.", "resource.", "scope.", "weir."}, has))
      labels.add(attribute.name, attribute.value);
  });
  const auto count = all.find("metric.count");
  const Value number = all.find(metric::value).value_or(count.value_or(int64_t{0}));
  const std::string name = text_at(all, metric::name);
  plain.body = metric::line(count ? name + "_count" : name, labels.view(), number);
  plain.attributes.set(metric::type, type_of(data_of(proto::find(envelope, 3).bytes)));
}

Form point_form(const std::string& point, Bindings bindings) {
  bindings.push_back({"startTimeUnixNano", "metric.start_time"});
  if (point != "SummaryPoint") bindings.push_back({"exemplars", "metric.exemplars"});
  if (point != "NumberPoint")
    bindings.insert(bindings.begin(), {{"count", "metric.count"}, {"sum", "metric.sum"}});
  Form form = enveloped(point, std::move(bindings), {"timeUnixNano"});
  form.body = Form::Body::derived;
  form.envelope_bindings.push_back(
      {"metric", "metric.", {{"name", "name"}, {"description", "description"}, {"unit", "unit"}}});
  form.complete = complete_point;
  return form;
}

const Form& form_of_point(uint32_t data) {
  static const Form number =
      point_form("NumberPoint", {{"asDouble", metric::value}, {"asInt", metric::value}});
  static const Form histogram = point_form("HistogramPoint", {{"min", "metric.min"},
                                                              {"max", "metric.max"},
                                                              {"explicitBounds", "metric.bounds"},
                                                              {"bucketCounts", "metric.buckets"}});
  static const Form exponential =
      point_form("ExponentialPoint", {{"min", "metric.min"},
                                      {"max", "metric.max"},
                                      {"scale", "metric.scale"},
                                      {"zeroCount", "metric.zero_count"},
                                      {"positive", "metric.positive"},
                                      {"negative", "metric.negative"}});
  static const Form summary = point_form("SummaryPoint", {{"quantileValues", "metric.quantiles"}});
  return data == 9 ? histogram : data == 10 ? exponential : data == 11 ? summary : number;
}

}  // namespace

const proto::Schema& schema() {
  static const proto::Schema all({definitions.begin(), definitions.end()});
  return all;
}

const proto::Definition& Signal::request() const {
  return schema()[fmt::format("{}Request", name)];
}

const proto::Definition& Signal::response() const {
  return schema()[fmt::format("{}Response", name)];
}

const Form* form_of(std::string_view encoding, std::string_view envelope) {
  const auto* signal = std::ranges::find(signals, encoding, &Signal::encoding);
  if (signal == signals.end()) return nullptr;
  static const Form span = span_form();
  static const Form log = log_form();
  if (signal->kind != EventKind::metric) return signal->kind == EventKind::span ? &span : &log;
  return &form_of_point(data_of(proto::find(envelope, 3).bytes).number);
}

}  // namespace weir::otlp
