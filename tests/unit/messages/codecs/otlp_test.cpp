#include "messages/codecs/otlp/otlp.hpp"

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

}  // namespace
}  // namespace weir::test
