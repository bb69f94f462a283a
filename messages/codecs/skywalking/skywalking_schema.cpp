// SkyWalking's messages and methods, from the field numbers of its protocol, and how its records
// are shown.

#include <fmt/core.h>

#include "messages/codecs/skywalking/skywalking.hpp"

namespace weir::skywalking {
namespace {

using Mode = Method::Mode;
using native::Form;

// clang-format off
// NOLINTBEGIN(bugprone-suspicious-missing-comma): long definitions go on in the next line.
constexpr auto definitions = std::to_array<std::string_view>({
  "Pair: 1 key text, 2 value text",
  "SegmentCollection: 1 segments SegmentObject[]",
  "SegmentObject: 1 traceId text, 2 traceSegmentId text, 3 spans SpanObject[], 4 service text,"
  " 5 serviceInstance text, 6 isSizeLimited flag",
  "SpanObject: 1 spanId int32, 2 parentSpanId int32, 3 startTime int64, 4 endTime int64,"
  " 5 refs Reference[], 6 operationName text, 7 peer text, 8 spanType SpanType,"
  " 9 spanLayer SpanLayer, 10 componentId int32, 11 isError flag, 12 tags Pair[], 13 logs Log[],"
  " 14 skipAnalysis flag",
  "Reference: 1 refType RefType, 2 traceId text, 3 parentTraceSegmentId text,"
  " 4 parentSpanId int32, 5 parentService text, 6 parentServiceInstance text,"
  " 7 parentEndpoint text, 8 networkAddressUsedAtPeer text",
  "Log: 1 time int64, 2 data Pair[]",
  "SpanType= , Entry, Exit, Local",
  "SpanLayer= , Unknown, Database, RPCFramework, Http, MQ, Cache, FAAS",
  "RefType= , CrossProcess, CrossThread",

  "LogData: 1 timestamp int64, 2 service text, 3 serviceInstance text, 4 endpoint text,"
  " 5 body LogBody, 6 traceContext TraceContext, 7 tags LogTags, 8 layer text",
  "LogBody: 1 type text, 2 text TextLog, 3 json JsonLog, 4 yaml YamlLog",
  "TextLog: 1 text text",
  "JsonLog: 1 json text",
  "YamlLog: 1 yaml text",
  "TraceContext: 1 traceId text, 2 traceSegmentId text, 3 spanId int32",
  "LogTags: 1 data Pair[]",

  "MeterDataCollection: 1 meterData MeterData[]",
  "MeterData: 1 singleValue SingleValue, 2 histogram Histogram, 3 service text,"
  " 4 serviceInstance text, 5 timestamp int64",
  "SingleValue: 1 name text, 2 labels Label[], 3 value real",
  "Histogram: 1 name text, 2 labels Label[], 3 values Bucket[]",
  "Bucket: 1 bucket real, 2 count int64, 3 isNegativeInfinity flag",
  "Label: 1 name text, 2 value text",

  "JvmCollection: 1 metrics JvmMetric[], 2 service text, 3 serviceInstance text",
  "JvmMetric: 1 time int64, 2 cpu Cpu, 3 memory Memory[], 4 memoryPool MemoryPool[], 5 gc Gc[],"
  " 6 thread Threads, 7 clazz Classes",
  "Cpu: 2 usagePercent real",
  "Memory: 1 isHeap flag, 2 init int64, 3 max int64, 4 used int64, 5 committed int64",
  "MemoryPool: 1 type int32, 2 init int64, 3 max int64, 4 used int64, 5 committed int64",
  "Gc: 1 phase int32, 2 count int64, 3 time int64",
  "Threads: 1 liveCount int64, 2 daemonCount int64, 3 peakCount int64,"
  " 4 runnableStateThreadCount int64, 5 blockedStateThreadCount int64,"
  " 6 waitingStateThreadCount int64, 7 timedWaitingStateThreadCount int64",
  "Classes: 1 loadedClassCount int64, 2 totalUnloadedClassCount int64,"
  " 3 totalLoadedClassCount int64",
  "ClrCollection: 1 metrics ClrMetric[], 2 service text, 3 serviceInstance text",
  "ClrMetric: 1 time int64, 2 cpu Cpu, 3 gc ClrGc, 4 thread ClrThreads",
  "ClrGc: 1 Gen0CollectCount int64, 2 Gen1CollectCount int64, 3 Gen2CollectCount int64,"
  " 4 HeapMemory int64",
  "ClrThreads: 1 AvailableCompletionPortThreads int32, 2 AvailableWorkerThreads int32,"
  " 3 MaxCompletionPortThreads int32, 4 MaxWorkerThreads int32",

  "InstanceProperties: 1 service text, 2 serviceInstance text, 3 properties Pair[], 4 layer text",
  "InstancePing: 1 service text, 2 serviceInstance text, 3 layer text",
  "Event: 1 uuid text, 2 source Source, 3 name text, 4 type int32, 5 message text,"
  " 6 parameters Pair[], 7 startTime int64, 8 endTime int64, 9 layer text",
  "Source: 1 service text, 2 serviceInstance text, 3 endpoint text",
  "ThreadSnapshot: 1 taskId text, 2 traceSegmentId text, 3 time int64, 4 sequence int32,"
  " 5 stack Stack",
  "Stack: 1 codeSignatures text[]",
});
// NOLINTEND(bugprone-suspicious-missing-comma)

struct Row {
  std::string_view path;
  std::string_view signal;
  Mode mode;
  std::string_view encoding;
  bool compatible = false;  ///< Whether it is also served without its package.
};

constexpr auto rows = std::to_array<Row>({
  {"TraceSegmentReportService/collect", "tracing", Mode::stream, segment_encoding, true},
  {"TraceSegmentReportService/collectInSync", "tracing", Mode::collection, segment_encoding, true},
  {"SpanAttachedEventReportService/collect", "tracing", Mode::stream, "skywalking.span_event"},
  {"LogReportService/collect", "log", Mode::stream, log_encoding},
  {"MeterReportService/collectBatch", "meter", Mode::stream, meters_encoding},
  {"MeterReportService/collect", "meter", Mode::gathered, meters_encoding, true},
  {"JVMMetricReportService/collect", "jvm", Mode::unary, jvm_encoding, true},
  {"CLRMetricReportService/collect", "clr", Mode::unary, clr_encoding, true},
  {"ManagementService/reportInstanceProperties", "management", Mode::unary, properties_encoding, true},
  {"ManagementService/keepAlive", "management", Mode::unary, ping_encoding, true},
  {"EventService/collect", "event", Mode::stream, "skywalking.event"},
  {"ConfigurationDiscoveryService/fetchConfigurations", "cds", Mode::proxied, ""},
  {"ProfileTask/getProfileTaskCommands", "profile", Mode::proxied, "", true},
  {"ProfileTask/collectSnapshot", "profile", Mode::stream, "skywalking.snapshot", true},
  {"ProfileTask/reportTaskFinish", "profile", Mode::proxied, "", true},
  {"EBPFProcessService/reportProcesses", "process", Mode::proxied, ""},
  {"EBPFProcessService/keepAlive", "process", Mode::unary, "skywalking.process_ping"},
  {"EBPFProfilingService/queryTasks", "ebpf_profiling", Mode::proxied, ""},
  {"EBPFProfilingService/collectProfilingData", "ebpf_profiling", Mode::stream, "skywalking.ebpf_profile"},
  {"ContinuousProfilingService/queryPolicies", "ebpf_profiling", Mode::proxied, ""},
  {"ContinuousProfilingService/reportProfilingTask", "ebpf_profiling", Mode::proxied, ""},
  {"EBPFAccessLogService/collect", "ebpf_accesslog", Mode::stream, "skywalking.ebpf_access_log"},
  {"/skywalking.v10.AsyncProfilerTask/getAsyncProfilerTaskCommands", "async_profiler", Mode::proxied, ""},
  {"/skywalking.v10.AsyncProfilerTask/collect", "async_profiler", Mode::proxied_stream, ""},
  {"/envoy.service.accesslog.v2.AccessLogService/StreamAccessLogs", "envoy_als_v2", Mode::stream, "envoy.access_logs.v2"},
  {"/envoy.service.accesslog.v3.AccessLogService/StreamAccessLogs", "envoy_als_v3", Mode::stream, "envoy.access_logs.v3"},
  {"/envoy.service.metrics.v2.MetricsService/StreamMetrics", "envoy_metrics_v2", Mode::stream, "envoy.metrics.v2"},
  {"/envoy.service.metrics.v3.MetricsService/StreamMetrics", "envoy_metrics_v3", Mode::stream, "envoy.metrics.v3"},
});
// clang-format on

void complete_segment(std::string_view segment, std::string_view /*envelope*/, OwnedEvent& plain) {
  bool failed = false;
  proto::for_each(segment, [&](const proto::Field& span) {
    if (span.number != 3) return;
    failed = failed || proto::find(span.bytes, 11).bits != 0;
    const uint64_t start = proto::find(span.bytes, 3).bits;
    if (proto::find(span.bytes, 1).bits != 0 || start > latest_milliseconds) return;
    plain.time = Timestamp(std::chrono::milliseconds(start));
    plain.attributes.set("operation", proto::find(span.bytes, 6).bytes)
        .set("span.duration_ns",
             static_cast<int64_t>((proto::find(span.bytes, 4).bits - start) * 1'000'000));
  });
  plain.attributes.set("span.status", std::string_view(failed ? "error" : "ok"));
}

Form make_form(const Record& record) {
  if (record.definition.empty()) return {.body = Form::Body::opaque};
  Form form{.definition = &schema()[std::string(record.definition)], .body = Form::Body::json};
  // Named as in OTLP, so that one filter serves both.
  for (const proto::Binding& binding :
       std::vector<proto::Binding>{{"service", "resource.service.name"},
                                   {"serviceInstance", "resource.service.instance.id"},
                                   {"traceId", "trace_id"},
                                   {"traceSegmentId", "segment_id"}}) {
    if (form.definition->find(binding.member) != nullptr) form.bindings.push_back(binding);
  }
  if (record.encoding == segment_encoding) form.complete = complete_segment;
  if (record.encoding != log_encoding) return form;
  form.body = Form::Body::bound;
  form.times = {"timestamp"};
  form.bindings.insert(
      form.bindings.end(),
      {{"endpoint", "endpoint"},
       {"layer", "layer"},
       {"body",
        "",
        {{"text", "", {{"text", proto::body_name}}},
         {"json", "", {{"json", proto::body_name}}},
         {"yaml", "", {{"yaml", proto::body_name}}}}},
       {"traceContext",
        "",
        {{"traceId", "trace_id"}, {"traceSegmentId", "segment_id"}, {"spanId", "span_id"}}},
       {"tags", "", {{"data", ""}}}});
  return form;
}

}  // namespace

const proto::Schema& schema() {
  static const proto::Schema all({definitions.begin(), definitions.end()});
  return all;
}

const std::vector<Record>& records() {
  constexpr EventKind other = EventKind::record;
  static const std::vector<Record> all{
      {segment_encoding, EventKind::tree, "SegmentObject", {}, "skywalking-segments"},
      {log_encoding, EventKind::log, "LogData", {2, 3, 4}, "skywalking-logs"},
      {meters_encoding, other, "MeterDataCollection", {}, "skywalking-meters"},
      {jvm_encoding, other, "JvmCollection", {}, "skywalking-metrics"},
      {clr_encoding, other, "ClrCollection"},
      {properties_encoding, other, "InstanceProperties", {}, "skywalking-managements"},
      {ping_encoding, other, "InstancePing", {}, "skywalking-managements"},
      {"skywalking.event", other, "Event"},
      {"skywalking.snapshot", other, "ThreadSnapshot", {}, "skywalking-profilings"},
      {"skywalking.span_event"},
      {"skywalking.process_ping"},
      {"skywalking.ebpf_profile", other, "", {1}},
      {"skywalking.ebpf_access_log", other, "", {1}},
      {"envoy.access_logs.v2", other, "", {1}},
      {"envoy.access_logs.v3", other, "", {1}},
      {"envoy.metrics.v2", other, "", {1}},
      {"envoy.metrics.v3", other, "", {1}},
  };
  return all;
}

const std::vector<Method>& methods() {
  static const std::vector<Method> all = [] {
    std::vector<Method> made;
    for (const Row& row : rows) {
      const char* package = row.path.starts_with('/') ? "" : "/skywalking.v3.";
      made.push_back({fmt::format("{}{}", package, row.path), row.signal, row.mode, row.encoding});
      if (row.compatible)
        made.push_back({fmt::format("/{}", row.path), row.signal, row.mode, row.encoding});
    }
    return made;
  }();
  return all;
}

const Form* form_of(std::string_view encoding) {
  static const std::map<std::string_view, Form> forms = [] {
    std::map<std::string_view, Form> made;
    for (const Record& record : records()) made[record.encoding] = make_form(record);
    return made;
  }();
  const auto found = forms.find(encoding);
  return found == forms.end() ? nullptr : &found->second;
}

}  // namespace weir::skywalking
