#include "messages/codecs/otlp/otlp.hpp"

#include "messages/base/text.hpp"
#include "messages/codecs/prometheus/remote_write.hpp"
#include "messages/model/metric.hpp"

namespace weir::otlp {
namespace {

using proto::Field;

/// In a request and in a metric's data, the list is field 1. In a resource and a scope it is 2.
constexpr uint32_t outer_list = 1;
constexpr uint32_t inner_list = 2;
constexpr uint32_t point_flags = 8;
constexpr uint32_t no_recorded_value = 1;
enum Level : uint8_t { resource, scope, metric };

/// What the length of a message of 16KiB to 2MiB takes. Others are moved once theirs is known.
constexpr size_t length_room = 3;

bool is_id(std::string_view id, size_t size) {
  return id.size() == size && id.find_first_not_of('\0') != std::string_view::npos;
}

/// What is wrong with a span's ids, if anything.
std::string_view fault_of(std::string_view span) {
  std::array<std::string_view, 5> ids;
  // The span is valid. Its ids nearly always come first, and then the rest need not be read.
  for (protozero::pbf_reader reader(span.data(), span.size()); reader.next();) {
    if (reader.tag() >= ids.size() && !ids[1].empty() && !ids[2].empty()) break;
    if (reader.tag() >= ids.size() || reader.wire_type() != proto::Wire::length_delimited) {
      reader.skip();
      continue;
    }
    const uint32_t tag = reader.tag();
    const protozero::data_view id = reader.get_view();
    ids.at(tag) = {id.data(), id.size()};
  }
  if (!is_id(ids[1], 16)) return "a span's trace id must be 16 bytes, and not all zeros";
  if (!is_id(ids[2], 8)) return "a span's id must be 8 bytes, and not all zeros";
  return ids[4].empty() || ids[4].size() == 8 ? "" : "a span's parent id must be 8 bytes";
}

void split_metric(const Signal& signal, std::string envelope, std::string_view whole,
                  RequestEvents& incoming) {
  incoming.count_copy(envelope.size());
  const Field data = data_of(whole);
  if (data.number == 0) return incoming.reject("a metric has no data of a known type");
  proto::put_bytes(envelope, Level::metric + 1,
                   proto::without(whole, data.number) +
                       proto::wrap(data.number, proto::without(data.bytes, outer_list)));
  const AttributeList marks = native::mark(signal.encoding, envelope);
  proto::for_each_item(data.bytes, outer_list, [&](std::string_view point) {
    incoming.add({signal.kind, incoming.arrival(), marks.view(), point});
  });
}

void split_scope(const Signal& signal, std::string envelope, std::string_view whole,
                 RequestEvents& incoming) {
  incoming.count_copy(envelope.size());
  proto::put_bytes(envelope, Level::scope + 1, proto::without(whole, inner_list));
  const AttributeList marks = native::mark(signal.encoding, envelope);
  proto::for_each_item(whole, inner_list, [&](std::string_view record) {
    if (incoming.overflowed()) return;
    if (signal.kind == EventKind::metric) return split_metric(signal, envelope, record, incoming);
    const std::string_view fault = signal.kind == EventKind::span ? fault_of(record) : "";
    fault.empty() ? incoming.add({signal.kind, incoming.arrival(), marks.view(), record})
                  : incoming.reject(fault);
  });
}

/// The envelope of a plain metric's point: a gauge, or a sum that only grows.
std::string metric_envelope(const Event& plain) {
  enum : uint8_t { gauge = 5, sum = 7, temporality = 2, monotonic = 3, delta = 1, cumulative = 2 };
  const std::string type = text_at(plain.attributes, metric::type);
  std::string data;
  if (type == "counter" || type == "delta") {
    proto::put_number(data, temporality, proto::Wire::varint, type == "delta" ? delta : cumulative);
    proto::put_number(data, monotonic, proto::Wire::varint, 1);
  }
  return proto::wrap(Level::metric + 1, proto::wrap(data.empty() ? gauge : sum, data));
}

/// What Prometheus calls a job and an instance is OpenTelemetry's resource.
void name_target(AttributeList& labels) {
  if (!labels.view().find("job") || !labels.view().find("instance")) return;
  for (const auto& [label, name] :
       {std::pair{"job", "resource.service.name"}, {"instance", "resource.service.instance.id"}}) {
    if (!labels.view().find(name)) labels.set(name, labels.view().find(label).value());
  }
}

/// Or they would become labels, of only some of a series' points.
void remove_prometheus_marks(AttributeList& labels) {
  for (const std::string_view name : {metric::stale, metric::family, metric::family_type,
                                      metric::family_help, metric::family_unit})
    labels.remove(name);
}

Result<OwnedEvent> convert(const Signal& signal, const Event& event) {
  const native::Plain plain(event);
  const Attributes& attributes = plain.event().attributes;
  const bool is_metric = signal.kind == EventKind::metric;
  const auto histogram = remote_write::as_otlp_histogram(event);
  if (is_metric &&
      (!attributes.find(metric::name) || (!histogram && !attributes.find(metric::value))))
    return fail(Code::invalid, "a metric needs the attributes metric.name and metric.value");
  const AttributeList marks =
      native::mark(signal.encoding, is_metric ? metric_envelope(plain.event()) : "");
  OwnedEvent source(plain.event());
  if (!is_metric) source.attributes = with_otlp_names(attributes);
  if (is_metric) name_target(source.attributes);
  const bool is_stale = is_metric && attributes.find(metric::stale) == Value(true);
  if (is_metric) remove_prometheus_marks(source.attributes);
  OwnedEvent made = native::convert(
      source.view(), histogram ? histogram->view() : Event{signal.kind, {}, marks.view(), {}});
  if (is_stale) proto::put_number(made.body, point_flags, proto::Wire::varint, no_recorded_value);
  if (signal.kind != EventKind::span) return made;
  if (const std::string fault(fault_of(made.body)); !fault.empty())
    return fail(Code::invalid, fault + ", in hexadecimal in the attributes trace_id and span_id");
  return made;
}

}  // namespace

const Signal* signal_of(EventKind kind) {
  const auto* found = std::ranges::find(signals, kind, &Signal::kind);
  return found == signals.end() ? nullptr : found;
}

Field data_of(std::string_view metric) {
  Field data;
  proto::for_each(metric, [&](const Field& field) {
    const bool known =
        field.number == 5 || field.number == 7 || (field.number >= 9 && field.number <= 11);
    if (known && field.is_sized()) data = field;
  });
  return data;
}

Result<> split(const Signal& signal, std::string_view request, RequestEvents& incoming) {
  if (!proto::is_valid(request, signal.request()))
    return fail(Code::invalid, "it is not the protobuf of an OTLP request for {}", signal.path);
  incoming.expect(request.size());
  proto::for_each_item(request, outer_list, [&](std::string_view whole) {
    const std::string envelope =
        proto::wrap(Level::resource + 1, proto::without(whole, inner_list));
    proto::for_each_item(whole, inner_list, [&](std::string_view inner) {
      if (!incoming.overflowed() && !inner.empty()) split_scope(signal, envelope, inner, incoming);
    });
  });
  return {};
}

std::string response_to(const RequestEvents& incoming) {
  if (incoming.rejected() == 0) return "";
  std::string partial;
  proto::put_number(partial, 1, proto::Wire::varint, incoming.rejected());
  proto::put_bytes(partial, 2, incoming.reason());
  return proto::wrap(1, partial);
}

Result<> Request::add(const Event& event) {
  const bool like_the_last = !marks_.empty() && event.attributes.encoded() == marks_;
  if (!like_the_last && native::encoding_of(event.attributes) != signal_.encoding) {
    if (signal_.kind == EventKind::log) {
      add_plain_log(event);
      return {};
    }
    WEIR_LET(converted, convert(signal_, event));
    return add(converted.view());
  }
  const bool is_metric = signal_.kind == EventKind::metric;
  if (!like_the_last) {
    const std::string_view envelope = native::envelope_of(event.attributes);
    if (is_metric && data_of(proto::find(envelope, Level::metric + 1).bytes).number == 0)
      return fail(Code::invalid, "a data point's envelope has no metric");
    for (uint32_t level = 0; level < heads_.size(); ++level)
      set_head(level, proto::find(envelope, level + 1).bytes);
    marks_ = event.attributes.encoded();
  }
  while (open_levels_ <= (is_metric ? Level::metric : Level::scope)) open(open_levels_++);
  proto::put_bytes(request_, is_metric ? outer_list : inner_list, event.body);
  return {};
}

void Request::add_plain_log(const Event& event) {
  log_.assign(native::Plain(event).event());
  marks_.clear();
  for (const auto& [level, message] :
       {std::pair{Level::resource, &log_.resource}, {Level::scope, &log_.scope}}) {
    head_.clear();
    if (!message->empty()) proto::put_bytes(head_, 1, *message);
    set_head(level, head_);
  }
  while (open_levels_ <= Level::scope) open(open_levels_++);
  proto::put_bytes(request_, inner_list, log_.record);
}

void Request::set_head(size_t level, std::string_view head) {
  if (head == heads_.at(level)) return;
  close(level);
  heads_.at(level) = head;
}

void Request::open(size_t level) {
  const std::string& head = heads_.at(level);
  const uint32_t list = level == Level::resource ? outer_list : inner_list;
  starts_.at(level) = proto::begin_message(request_, list, length_room);
  if (level != Level::metric) {
    request_ += head;
    return;
  }
  const Field data = data_of(head);
  request_ += proto::without(head, data.number);
  data_start_ = proto::begin_message(request_, data.number, length_room);
}

void Request::close(size_t level) {
  while (open_levels_ > level) {
    if (--open_levels_ == Level::metric) {
      request_ += data_of(heads_[Level::metric]).bytes;
      proto::end_message(request_, data_start_, length_room);
    }
    proto::end_message(request_, starts_.at(open_levels_), length_room);
  }
}

std::string Request::finish() {
  close(Level::resource);
  return std::exchange(request_, {});
}

}  // namespace weir::otlp
