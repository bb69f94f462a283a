#include "messages/codecs/zipkin/spans.hpp"

#include <arpa/inet.h>

#include <array>
#include <set>

#include "messages/base/text.hpp"
#include "messages/codecs/json/json_scanner.hpp"
#include "messages/codecs/otlp/otlp.hpp"
#include "messages/codecs/protobuf/any_value.hpp"
#include "messages/codecs/text/binary_text.hpp"

namespace weir::zipkin {
namespace {

using proto::put_bytes;
using proto::Wire;

constexpr size_t trace_id_bytes = 16;
constexpr size_t span_id_bytes = 8;
/// Zipkin's kinds in the order of their numbers, each with OTLP's number.
constexpr auto kinds = std::to_array<std::pair<std::string_view, uint64_t>>(
    {{"", 1}, {"CLIENT", 3}, {"SERVER", 2}, {"PRODUCER", 4}, {"CONSUMER", 5}});

struct Endpoint {
  std::string service;
  std::string address;
  int64_t port = 0;
};

struct Span {
  void add_tag(std::string_view key, std::string_view value);
  void add_annotation(uint64_t microseconds, std::string_view value);

  std::string trace_id;  ///< The ids are bytes.
  std::string id;
  std::string parent_id;
  std::string name;
  uint64_t kind = 1;
  uint64_t start = 0;  ///< Both in microseconds.
  uint64_t duration = 0;
  Endpoint local;
  Endpoint remote;
  bool is_shared = false;  ///< It is a server's, and has the id of its client's.
  std::optional<std::string> error;
  uint64_t first_annotated = 0;
  std::string fields;  ///< Of OTLP's span: the tags and annotations.
};

using SpanVisitor = std::function<void(Span&)>;

void Span::add_tag(std::string_view key, std::string_view value) {
  // OpenTelemetry's exporters leave out "error" only if there is none.
  if (key == "error" && value != "false") return void(error = value);
  if (key != "otel.status_code") proto::put_pair(fields, 9, key, value);
}

void Span::add_annotation(uint64_t microseconds, std::string_view value) {
  if (first_annotated == 0) first_annotated = microseconds;
  std::string event;
  proto::put_number(event, 1, Wire::fixed64, microseconds * 1000);
  put_bytes(fields, 11, event + proto::wrap(2, value));
}

/// An id may lack its leading zeros. One that is malformed gets a size that no id has.
std::string id_of(std::string_view hex, size_t bytes) {
  const std::string padded = std::string(2 * bytes - std::min(2 * bytes, hex.size()), '0');
  return hex.empty() ? "" : from_hex(padded + std::string(hex)).value_or("?");
}

class JsonSpans {
 public:
  explicit JsonSpans(std::string_view request) : json_(request) {}

  Result<> for_each(const SpanVisitor& visit) {
    json_.items([&] {
      Span span;
      json_.members([&](std::string_view key) { read_member(key, span); });
      if (json_.ok()) visit(span);
    });
    return json_.finish();
  }

 private:
  std::string text() { return to_text(json_.value(storage_).value_or("")); }
  uint64_t count() {
    return static_cast<uint64_t>(std::clamp(parse_number(text()).value_or(0), 0.0, 9e15));
  }

  void read_endpoint(Endpoint& endpoint) {
    json_.members([&](std::string_view key) {
      if (key == "port") return void(endpoint.port = static_cast<int64_t>(count()));
      const std::string value = text();
      if (key == "serviceName") endpoint.service = value;
      if (key == "ipv4" || (key == "ipv6" && endpoint.address.empty())) endpoint.address = value;
    });
  }

  void read_annotation(Span& span) {
    uint64_t time = 0;
    std::string value;
    json_.members([&](std::string_view key) {
      key == "timestamp" ? void(time = count())
      : key == "value"   ? void(value = text())
                         : json_.skip();
    });
    span.add_annotation(time, value);
  }

  void read_member(std::string_view key, Span& span) {
    if (json_.peek() == 'n') return json_.skip();
    if (key == "binaryAnnotations") return json_.stop("it is version 1, and Weir takes version 2");
    if (key == "localEndpoint") return read_endpoint(span.local);
    if (key == "remoteEndpoint") return read_endpoint(span.remote);
    if (key == "annotations") return json_.items([&] { read_annotation(span); });
    if (key == "tags")
      return json_.members([&](std::string_view tag) { span.add_tag(tag, text()); });
    if (key == "timestamp") return void(span.start = count());
    if (key == "duration") return void(span.duration = count());
    const std::string value = text();
    if (key == "traceId") span.trace_id = id_of(value, trace_id_bytes);
    if (key == "id") span.id = id_of(value, span_id_bytes);
    if (key == "parentId") span.parent_id = id_of(value, span_id_bytes);
    if (key == "name") span.name = value;
    if (key == "shared") span.is_shared = value == "true";
    for (const auto& [kind, number] : kinds) {
      if (key == "kind" && value == kind) span.kind = number;
    }
  }

  JsonScanner json_;
  std::string storage_;
};

Endpoint read_endpoint(std::string_view message) {
  const std::string_view four = proto::find(message, 2).bytes;
  const std::string_view six = proto::find(message, 3).bytes;
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (six.size() == sizeof(in6_addr)) ::inet_ntop(AF_INET6, six.data(), text.data(), text.size());
  if (four.size() == sizeof(in_addr)) ::inet_ntop(AF_INET, four.data(), text.data(), text.size());
  return {std::string(proto::find(message, 1).bytes), text.data(),
          static_cast<uint16_t>(proto::find(message, 4).bits)};
}

void read_field(const proto::Field& field, Span& span) {
  const auto part = [&](uint32_t number) { return proto::find(field.bytes, number); };
  switch (field.number) {
    case 1: span.trace_id = id_of(to_hex(field.bytes), trace_id_bytes); break;
    case 2: span.parent_id = field.bytes; break;
    case 3: span.id = field.bytes; break;
    case 4: span.kind = kinds.at(field.bits < kinds.size() ? field.bits : 0).second; break;
    case 5: span.name = field.bytes; break;
    case 6: span.start = field.bits; break;
    case 7: span.duration = field.bits; break;
    case 8: span.local = read_endpoint(field.bytes); break;
    case 9: span.remote = read_endpoint(field.bytes); break;
    case 10: span.add_annotation(part(1).bits, part(2).bytes); break;
    case 11: span.add_tag(part(1).bytes, part(2).bytes); break;
    case 13: span.is_shared = field.bits != 0; break;
    default: break;
  }
}

Result<> for_each_span(Encoding encoding, std::string_view request, const SpanVisitor& visit) {
  if (encoding == Encoding::json) return JsonSpans(request).for_each(visit);
  bool is_sound = true;
  const bool is_whole = proto::for_each(request, [&](const proto::Field& item) {
    Span span;
    is_sound = is_sound && item.number == 1 && item.is_sized() &&
               proto::for_each(item.bytes, [&](const proto::Field& one) { read_field(one, span); });
    if (is_sound) visit(span);
  });
  return is_whole && is_sound ? Result<>() : fail(Code::invalid, "it is not Zipkin's protobuf");
}

std::string to_otlp(const Span& span, Timestamp arrival) {
  const uint64_t given = span.start != 0 ? span.start : span.first_annotated;
  const uint64_t start = given != 0 ? given * 1000 : to_nanoseconds(arrival);
  std::string out = proto::wrap(1, span.trace_id) + proto::wrap(2, span.id);
  if (!span.parent_id.empty()) put_bytes(out, 4, span.parent_id);
  put_bytes(out, 5, span.name);
  proto::put_number(out, 6, Wire::varint, span.kind);
  proto::put_number(out, 7, Wire::fixed64, start);
  proto::put_number(out, 8, Wire::fixed64, start + span.duration * 1000);
  out += span.fields;
  const auto put_any = [](std::string& to, uint32_t number, const char* key,
                          std::string_view text) {
    if (!text.empty()) proto::put_pair(to, number, key, text);
  };
  put_any(out, 9, "peer.service", span.remote.service);
  put_any(out, 9, "network.peer.address", span.remote.address);
  if (span.remote.port != 0) proto::put_pair(out, 9, "network.peer.port", span.remote.port);
  if (span.error) {
    std::string status = proto::wrap(2, *span.error);
    proto::put_number(status, 3, Wire::varint, 2);
    put_bytes(out, 15, status);
  }
  std::string resource;
  put_any(resource, 1, "service.name", span.local.service);
  put_any(resource, 1, "service.instance.id", span.local.address);
  return proto::wrap(1, proto::wrap(1, resource) + proto::wrap(2, proto::wrap(2, out)));
}

/// The id that a shared span gets, below its client's.
std::string server_id_of(std::string id) {
  for (char& byte : id) byte = static_cast<char>(byte ^ 0x5A);
  return id;
}

}  // namespace

Result<> split(Encoding encoding, std::string_view request, RequestEvents& events) {
  std::set<uint64_t> shared;
  const auto key_of = [](const Span& span, const std::string& id) {
    return checksum(span.local.service, checksum(span.trace_id + id));
  };
  if (encoding != Encoding::json || request.find("\"shared\"") != std::string_view::npos) {
    WEIR_TRY(for_each_span(encoding, request, [&](Span& span) {
      if (span.is_shared) shared.insert(key_of(span, span.id));
    }));
  }
  return for_each_span(encoding, request, [&](Span& span) {
    if (events.overflowed()) return;
    if (span.trace_id.size() != trace_id_bytes || span.id.size() != span_id_bytes)
      return events.reject("a span needs a traceId and an id, in hexadecimal");
    if (span.is_shared) {
      span.parent_id = std::exchange(span.id, server_id_of(span.id));
    } else if (shared.contains(key_of(span, span.parent_id))) {
      span.parent_id = server_id_of(span.parent_id);
    }
    const auto added =
        otlp::split(*otlp::signal_of(EventKind::span), to_otlp(span, events.arrival()), events);
    if (!added) events.reject(added.error().message);
  });
}

}  // namespace weir::zipkin
