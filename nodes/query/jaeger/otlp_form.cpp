#include "messages/codecs/otlp/otlp.hpp"
#include "messages/codecs/protobuf/any_value.hpp"
#include "messages/codecs/protobuf/proto_json.hpp"
#include "messages/codecs/text/binary_text.hpp"
#include "nodes/query/jaeger/trace_forms.hpp"
#include "nodes/query/traces/trace.hpp"

namespace weir::jaeger {
namespace {

using apm::Trace;
using proto::put_bytes;
using proto::wrap;

const otlp::Signal& span_signal() { return *otlp::signal_of(EventKind::span); }

std::string pairs_of(uint32_t number, apm::Details details) {
  std::string pairs;
  for (const apm::Detail& one : details) {
    if (one.value != Value(std::string_view())) proto::put_pair(pairs, number, one.name, one.value);
  }
  return pairs;
}

std::string time_field(uint32_t number, Timestamp time, Duration later = {}) {
  std::string field;
  proto::put_number(field, number, proto::Wire::fixed64,
                    static_cast<uint64_t>(std::max<int64_t>(0, to_nanoseconds(time))) +
                        static_cast<uint64_t>(later.count()));
  return field;
}

std::string span_id_bytes(std::string_view id) { return from_hex(apm::hex_span_id(id)).value(); }

/// As spans and links begin.
std::string id_fields(std::string_view trace, std::string_view span) {
  return wrap(1, from_hex(apm::hex_trace_id(trace)).value()) + wrap(2, span_id_bytes(span));
}

/// Without its events.
OwnedEvent span_of(const Trace::Step& step, std::string_view parent_id) {
  const apm::Message& message = step.message;
  const apm::MessageDetails& details = step.details;
  const std::string_view trace_id = step.tree.trace_id;
  std::string span = id_fields(trace_id, details.id);
  if (!parent_id.empty()) put_bytes(span, 4, span_id_bytes(parent_id));
  put_bytes(span, 5, details.name);
  const auto kind = std::ranges::find(apm::span_kinds, details.kind) - apm::span_kinds.begin();
  if (kind != 0) proto::put_number(span, 6, proto::Wire::varint, static_cast<uint64_t>(kind));
  span += time_field(7, message.time) + time_field(8, message.time, message.duration);
  const auto own = std::to_array<apm::Detail>(
      {{"weir.type", message.type},
       {"weir.status", message.status},
       {"weir.peer", message.peer},
       {"weir.trace_id", apm::hex_trace_id(trace_id) == trace_id ? "" : trace_id}});
  span += pairs_of(9, details.attributes) + pairs_of(9, own);
  for (const apm::SpanLink& link : details.links)
    put_bytes(span, 13, id_fields(link.trace_id, link.span_id));
  std::string status;
  if (!message.success) proto::put_number(status, 3, proto::Wire::varint, 2);
  put_bytes(span, 15, status);
  const AttributeList marks =
      native::mark(span_signal().encoding,
                   wrap(1, wrap(1, pairs_of(1, details.origin->resource))) + wrap(2, wrap(1, "")));
  return OwnedEvent({EventKind::span, message.time, marks.view(), span});
}

}  // namespace

std::vector<OwnedEvent> as_otlp(const std::vector<OwnedEvent>& parts) {
  const Trace trace(parts);
  const std::vector<Trace::Step>& steps = trace.steps();
  std::vector<OwnedEvent> spans;
  std::vector<size_t> places(steps.size());  // In `spans`.
  for (size_t at = 0; at < steps.size(); ++at) {
    const Trace::Step& step = steps[at];
    // A tree that is only an event has no span to go into, and becomes one.
    const bool is_span = step.is_span() || step.message.parent == apm::no_parent;
    const bool has_parent = step.parent != apm::no_parent;
    places[at] = spans.size();
    if (native::encoding_of(step.tree.source.attributes) == span_signal().encoding) {
      if (is_span) spans.emplace_back(step.tree.source);
    } else if (is_span || !has_parent) {
      spans.push_back(
          span_of(step, has_parent ? steps[step.parent].details.id : step.details.parent_id));
    } else {
      put_bytes(spans[places[step.parent]].body, 11,
                time_field(1, step.message.time) + wrap(2, step.details.name) +
                    pairs_of(3, step.details.attributes));
    }
  }
  return spans;
}

Result<std::string> otlp_json_of(const std::vector<OwnedEvent>& spans) {
  otlp::Request request(span_signal());
  for (const OwnedEvent& span : spans) WEIR_TRY(request.add(span.view()));
  return proto::to_json(request.finish(), span_signal().request());
}

}  // namespace weir::jaeger
