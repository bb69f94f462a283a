#include "messages/codecs/skywalking/skywalking.hpp"

#include <fmt/core.h>

namespace weir::skywalking {
namespace {

constexpr std::string_view register_prefix = "register-";

/// Of LogData.
constexpr uint32_t log_service = 2;

/// Of MeterData.
enum Meter : uint8_t { service = 3, instance = 4, timestamp = 5 };

std::string_view first_meter(std::string_view collection) {
  const std::vector<proto::Field> meters = proto::fields_of(collection);
  return meters.empty() ? std::string_view() : meters.front().bytes;
}

bool is_set(const proto::Field& field) { return field.bits != 0 || !field.bytes.empty(); }

}  // namespace

const Record* record_of(std::string_view encoding) {
  const auto found = std::ranges::find(records(), encoding, &Record::encoding);
  return found == records().end() ? nullptr : &*found;
}

const Method* method_of(std::string_view encoding) {
  const auto found = std::ranges::find(methods(), encoding, &Method::encoding);
  return encoding.empty() || found == methods().end() ? nullptr : &*found;
}

Result<> CallDecoder::take(std::string_view message, RequestEvents& incoming) {
  const bool gathers = mode_ == Method::Mode::gathered;
  if (mode_ != Method::Mode::collection && !gathers) return add(message, incoming);
  if (!proto::is_valid(message, schema()[gathers ? "MeterData" : "SegmentCollection"]))
    return fail(Code::invalid, "its protobuf is malformed");
  if (gathers) {
    gather(message, incoming);
    return {};
  }
  for (const proto::Field& item : proto::fields_of(message)) {
    if (item.number == 1 && item.is_sized()) WEIR_TRY(add(item.bytes, incoming));
  }
  return {};
}

Result<> CallDecoder::add(std::string_view message, RequestEvents& incoming) {
  const bool valid = record_.definition.empty()
                         ? proto::for_each(message, [](const proto::Field&) {})
                         : proto::is_valid(message, schema()[std::string(record_.definition)]);
  if (!valid) return fail(Code::invalid, "its protobuf is malformed");
  const AttributeList marks = native::mark(record_.encoding);
  incoming.add(
      {record_.kind, incoming.arrival(), marks.view(), completed(message, record_.inherited)});
  return {};
}

/// OAP analyses a stream of meters as one set, so it is cut only where it outgrows an event.
void CallDecoder::gather(std::string_view meter, RequestEvents& incoming) {
  const std::string whole = completed(meter, {Meter::service, Meter::instance, Meter::timestamp});
  if (gathered_.size() + whole.size() > incoming.max_event_bytes() - 128) finish(incoming);
  proto::put_bytes(gathered_, 1, gathered_.empty() ? whole : meter);
}

void CallDecoder::finish(RequestEvents& incoming) {
  if (!gathered_.empty()) std::ignore = add(std::exchange(gathered_, {}), incoming);
}

std::string CallDecoder::completed(std::string_view message,
                                   const std::vector<uint32_t>& inherited) {
  std::string whole(message);
  for (const uint32_t number : inherited) {
    if (const proto::Field own = proto::find(message, number); is_set(own)) {
      inheritance_[number] = own.raw;
    } else {
      whole += inheritance_[number];
    }
  }
  return whole;
}

OwnedEvent as_log(const Event& event, std::string_view service) {
  if (native::encoding_of(event.attributes) == log_encoding) return OwnedEvent(event);
  OwnedEvent plain(native::Plain(event).event());
  if (!plain.attributes.view().find("resource.service.name"))
    plain.attributes.add("resource.service.name", service);
  return native::convert(plain.view(), {EventKind::log, {}, native::mark(log_encoding).view(), {}});
}

std::string stream_key(const Record& record, std::string_view message) {
  if (record.encoding == meters_encoding) {
    const std::string_view first = first_meter(message);
    return fmt::format("{}\n{}", proto::find(first, Meter::service).bytes,
                       proto::find(first, Meter::instance).bytes);
  }
  std::string key;
  for (const uint32_t number : record.inherited) {
    const proto::Field field = proto::find(message, number);
    // OAP gives all logs of a stream the first one's service, and reads the other records' heads
    // from the first message alone.
    const bool shared = record.encoding != log_encoding || number == log_service;
    key += shared ? field.bytes : is_set(field) ? "+" : "-";
  }
  return key;
}

std::string kafka_key(const Record& record, std::string_view message) {
  if (record.encoding == meters_encoding)
    return std::string(proto::find(first_meter(message), Meter::instance).bytes);
  const proto::Definition& definition = schema()[std::string(record.definition)];
  const proto::Member* key = record.encoding == log_encoding ? definition.find("service") : nullptr;
  for (const std::string_view name : {"taskId", "traceSegmentId", "serviceInstance"}) {
    if (key == nullptr) key = definition.find(name);
  }
  return fmt::format("{}{}", record.encoding == properties_encoding ? register_prefix : "",
                     key == nullptr ? "" : proto::find(message, key->number).bytes);
}

const Record* record_in_topic(std::string_view topic, std::string_view key) {
  for (const Record& record : records()) {
    const bool other = record.encoding == properties_encoding && !key.starts_with(register_prefix);
    if (!record.topic.empty() && topic.ends_with(record.topic) && !other) return &record;
  }
  return nullptr;
}

}  // namespace weir::skywalking
