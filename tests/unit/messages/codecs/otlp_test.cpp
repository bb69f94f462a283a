#include "messages/codecs/otlp/otlp.hpp"

#include "messages/codecs/protobuf/proto_json.hpp"
#include "tests/unit/support.hpp"

namespace weir::test {
namespace {

/// Two resources, each with two scopes of one record. A metric's record is a gauge's point.
std::string request_with(const otlp::Signal& signal, size_t record_bytes) {
  constexpr uint32_t unknown_field = 100;
  std::string record = proto::wrap(unknown_field, std::string(record_bytes, 'x'));
  if (signal.kind == EventKind::metric)
    record = proto::wrap(1, "name") + proto::wrap(5, proto::wrap(1, record));
  std::string request;
  for (const char* resource_url : {"a", "b"}) {
    std::string resource = proto::wrap(3, resource_url);
    for (const char* scope_url : {"c", "d"})
      proto::put_bytes(resource, 2, proto::wrap(3, scope_url) + proto::wrap(2, record));
    proto::put_bytes(request, 1, resource);
  }
  return request;
}

TEST(OtlpRequest, IsJoinedAsItCameWithLengthsOfEveryWidth) {
  for (const EventKind kind : {EventKind::log, EventKind::metric}) {
    const otlp::Signal& signal = *otlp::signal_of(kind);
    for (const size_t record_bytes : {size_t{1}, size_t{100}, 10 * kib, 100 * kib, 3 * mib}) {
      const std::string request = request_with(signal, record_bytes);
      RequestEvents incoming({}, 8 * mib, 64 * mib);
      must(otlp::split(signal, request, incoming));
      otlp::Request joined(signal);
      for (const PayloadPtr& events : incoming.take())
        events->for_each([&](uint32_t /*index*/, const Event& event) { must(joined.add(event)); });
      EXPECT_TRUE(joined.finish() == request) << signal.name << " of " << record_bytes;
    }
  }
}

TEST(OtlpRequest, HasAPlainLogsAttributesInTheirPlaces) {
  const otlp::Signal& logs = *otlp::signal_of(EventKind::log);
  AttributeList attributes;
  for (const auto& [name, value] :
       std::initializer_list<Attribute>{{"service", "shop"},
                                        {"level", "Warning"},
                                        {"trace_id", "00000000000000AB"},
                                        {"span_id", "no id"},
                                        {"resource.cores", 2},
                                        {"scope.name", "db"},
                                        {"scope.attributes.on", true},
                                        {"event_name", "paid"},
                                        {"weir.cut", true},
                                        {"odd\xFF", "\xFF"}})
    attributes.add(name, value);
  otlp::Request request(logs);
  must(request.add({EventKind::log, Timestamp(Duration(5)), attributes.view(), "hello"}));
  must(request.add({}));
  const std::string expected = R"({"resourceLogs":[{"resource":{"attributes":[
    {"key":"cores","value":{"intValue":2}},{"key":"service.name","value":{"stringValue":"shop"}}]},
    "scopeLogs":[{"scope":{"name":"db","attributes":[{"key":"on","value":{"boolValue":true}}]},
    "logRecords":[{"timeUnixNano":5,"body":{"stringValue":"hello"},"attributes":[
    {"key":"service","value":{"stringValue":"shop"}},{"key":"level","value":{"stringValue":"Warning"}},
    {"key":"span_id","value":{"stringValue":"no id"}},{"key":"odd\ufffd","value":{"bytesValue":"/w=="}}],
    "eventName":"paid","traceId":"000000000000000000000000000000ab","severityText":"Warning",
    "severityNumber":13}]}]},{"scopeLogs":[{"logRecords":[{"timeUnixNano":0}]}]}]})";
  EXPECT_EQ(proto::to_json(request.finish(), logs.request()),
            proto::to_json(must(proto::from_json(expected, logs.request())), logs.request()));
}

}  // namespace
}  // namespace weir::test
