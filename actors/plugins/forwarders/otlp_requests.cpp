#include "actors/plugins/forwarders/otlp_requests.hpp"

#include <set>
#include <unordered_set>

#include "actors/pipe/dispatch.hpp"
#include "messages/base/bytes.hpp"
#include "messages/model/metric.hpp"

namespace weir {
namespace {

/// Finds where one export or scrape ends and the next begins.
class ExportBounds {
 public:
  bool begins_with(const Event& point) {
    const std::string_view envelope = native::envelope_of(point.attributes);
    const uint64_t series = envelope.empty() ? plain_series(point) : native_series(point, envelope);
    // A stored point has the time of its request's arrival. One request can hold several exports.
    const bool begins = (!envelope.empty() && point.time != arrival_) || seen_.contains(series);
    if (begins) seen_ = std::unordered_set<uint64_t>();
    seen_.insert(series);
    arrival_ = point.time;
    return begins;
  }

 private:
  static uint64_t plain_series(const Event& point) {
    uint64_t sum = 0;
    point.attributes.for_each([&](const Attribute& attribute) {
      if (attribute.name == metric::name || !attribute.name.starts_with("metric."))
        sum += checksum(to_text(attribute.value), checksum(attribute.name));
    });
    return sum;
  }

  static uint64_t native_series(const Event& point, std::string_view envelope) {
    enum : uint8_t { metric_level = 3, histogram = 9, exponential = 10 };
    const uint32_t type = otlp::data_of(proto::find(envelope, metric_level).bytes).number;
    const uint32_t attributes = type == histogram ? 9 : type == exponential ? 1 : 7;
    uint64_t sum = checksum(envelope);
    proto::for_each_item(point.body, attributes,
                         [&](std::string_view attribute) { sum += checksum(attribute); });
    return sum;
  }

  std::unordered_set<uint64_t> seen_;
  Timestamp arrival_;
};

}  // namespace

Result<std::vector<std::string>> otlp_requests(const otlp::Signal& signal,
                                               const Delivery& delivery) {
  const bool metrics = signal.kind == EventKind::metric;
  std::vector<std::string> requests;
  std::set<uint64_t> resources;  // Of the last request.
  otlp::Request open(signal, measure(delivery).bytes * 9 / 8);
  const auto close = [&] {
    std::string part = open.finish();
    if (!metrics) return requests.push_back(std::move(part));
    proto::for_each_item(part, 1, [&](std::string_view entry) {
      const uint64_t resource = checksum(proto::find(entry, 1).bytes);
      if (requests.empty() || resources.contains(resource)) {
        requests.emplace_back();
        resources.clear();
      }
      resources.insert(resource);
      proto::put_bytes(requests.back(), 1, entry);
    });
  };
  ExportBounds bounds;
  Result<> added;
  for_each_event(delivery, [&](const Event& event) {
    if (metrics && bounds.begins_with(event)) close();
    if (added) added = open.add(event);
  });
  WEIR_TRY(added);
  close();
  return requests;
}

}  // namespace weir
