#include <fmt/format.h>

#include <array>

#include "messages/codecs/apm/flat.hpp"
#include "messages/codecs/native.hpp"
#include "messages/codecs/protobuf/protobuf.hpp"

namespace weir::apm {
namespace {

using proto::Field;
using proto::find;

enum SpanKind : uint8_t { server = 2, client, producer, consumer };
constexpr uint64_t error_status = 2;

/// The attributes that the mapping goes by.
struct Known {
  std::string_view method, database, statement, messaging, destination, address, port, peer_service,
      http_status, error_type, thread, database_name, message, stack_trace;
  /// The older names tell a span's own end from the other, where the new ones name the server.
  std::string_view own_name, own_port, other_name, other_port, other_ip, host_header, url;
};

/// Each under its current name in the semantic conventions, and under its older ones.
constexpr auto known_names = std::to_array<std::pair<std::string_view, std::string_view Known::*>>({
    {"http.request.method", &Known::method},
    {"http.method", &Known::method},
    {"http.response.status_code", &Known::http_status},
    {"http.status_code", &Known::http_status},
    {"db.system.name", &Known::database},
    {"db.system", &Known::database},
    {"db.query.text", &Known::statement},
    {"db.statement", &Known::statement},
    {"db.namespace", &Known::database_name},
    {"db.name", &Known::database_name},
    {"messaging.system", &Known::messaging},
    {"messaging.destination.name", &Known::destination},
    {"messaging.destination", &Known::destination},
    {"server.address", &Known::address},
    {"server.port", &Known::port},
    {"net.host.name", &Known::own_name},
    {"http.server_name", &Known::own_name},
    {"net.host.port", &Known::own_port},
    {"net.peer.name", &Known::other_name},
    {"net.peer.port", &Known::other_port},
    {"net.sock.peer.port", &Known::other_port},
    {"network.peer.port", &Known::other_port},
    {"net.peer.ip", &Known::other_ip},
    {"net.sock.peer.addr", &Known::other_ip},
    {"network.peer.address", &Known::other_ip},
    {"http.host", &Known::host_header},
    {"url.full", &Known::url},
    {"http.url", &Known::url},
    {"service.peer.name", &Known::peer_service},
    {"peer.service", &Known::peer_service},
    {"error.type", &Known::error_type},
    {"exception.type", &Known::error_type},
    {"exception.message", &Known::message},
    {"exception.stacktrace", &Known::stack_trace},
    {"thread.name", &Known::thread},
});

/// Empty unless it is a text or a whole number.
std::string_view text_of_any(FlatEvents& flat, std::string_view any) {
  std::string_view text;
  proto::for_each(any, [&](const Field& field) {
    if (field.number == 1) text = field.bytes;
    if (field.number != 3) return;
    const fmt::format_int digits(static_cast<int64_t>(field.bits));
    text = flat.keep({digits.data(), digits.size()});
  });
  return text;
}

void note(FlatEvents& flat, std::string_view pair, Known& known) {
  std::string_view key;
  std::string_view value;
  proto::for_each(pair, [&](const Field& field) {
    if (field.number == 1) key = field.bytes;
    if (field.number == 2) value = field.bytes;
  });
  std::string_view Known::*place = nullptr;
  // Unrolled, each comparison is with a constant.
#pragma GCC unroll 48
  for (const auto& [name, member] : known_names) {
    if (name == key) place = member;
  }
  if (place != nullptr) known.*place = text_of_any(flat, value);
}

struct Span {
  std::string_view trace_id, id, parent_id, name, status;
  uint64_t kind = 0, start = 0, end = 0;
  bool has_events = false;
  Known known;
};

[[gnu::flatten]] Span read_span(FlatEvents& flat, std::string_view body) {
  Span span;
  proto::for_each(body, [&](const Field& field) {
    switch (field.number) {
      case 1: span.trace_id = field.bytes; break;
      case 2: span.id = field.bytes; break;
      case 4: span.parent_id = field.bytes; break;
      case 5: span.name = field.bytes; break;
      case 6: span.kind = field.bits; break;
      case 7: span.start = field.bits; break;
      case 8: span.end = field.bits; break;
      case 9: note(flat, field.bytes, span.known); break;
      case 11: span.has_events = true; break;
      case 15: span.status = field.bytes; break;
      default: break;
    }
  });
  return span;
}

std::string_view type_of(uint64_t kind, const Known& known) {
  if (kind == server) return known.method.empty() ? "Service" : "URL";
  if (known.database == "redis" || known.database == "valkey" || known.database == "memcached")
    return "Cache";
  if (!known.database.empty()) return "SQL";
  if (kind == producer || kind == consumer || !known.messaging.empty()) return "MQ";
  return kind == client ? "Call" : "Local";
}

/// "host" or "host:port", without any user and password.
std::string_view authority_of(std::string_view url) {
  const size_t scheme = url.find("://");
  if (scheme == std::string_view::npos) return {};
  url.remove_prefix(scheme + 3);
  url = url.substr(0, url.find_first_of("/?#"));
  return url.substr(url.rfind('@') + 1);
}

/// The server's address and port. The address may have the port in it.
std::pair<std::string_view, std::string_view> server_of(uint64_t kind, const Known& known) {
  const bool serves = kind == server;
  const std::string_view port = !known.port.empty() ? known.port
                                : serves            ? known.own_port
                                                    : known.other_port;
  for (const std::string_view address :
       {known.address, serves ? known.host_header : known.other_name, authority_of(known.url),
        serves ? known.own_name : known.host_header, serves ? "" : known.other_ip}) {
    if (!address.empty()) return {address, port};
  }
  return {};
}

std::string_view peer_of(FlatEvents& flat, uint64_t kind, const Known& known) {
  if (kind == consumer) return {};
  if (kind != server && !known.peer_service.empty()) return known.peer_service;
  if (kind == producer && !known.destination.empty()) return known.destination;
  const auto [address, port] = server_of(kind, known);
  if (address.empty()) return known.database_name.empty() ? known.database : known.database_name;
  const size_t colon = address.rfind(':');
  const bool has_port = colon != std::string_view::npos && colon > 0 &&
                        (address.find(':') == colon || address[colon - 1] == ']');
  if (port.empty() || has_port) return address;
  return flat.keep(std::string(address).append(1, ':').append(port));
}

void add_span_event(FlatEvents& flat, std::string_view event, uint32_t parent) {
  Message message{.parent = parent, .time = flat.messages[parent].time, .type = "Event"};
  Known known;
  proto::for_each(event, [&](const Field& field) {
    if (field.number == 1 && field.bits != 0)
      message.time = from_nanoseconds(static_cast<int64_t>(field.bits));
    if (field.number == 2) message.name = field.bytes;
    if (field.number == 3) note(flat, field.bytes, known);
  });
  if (message.name == "exception") {
    message.type = "Exception";
    message.success = false;
    if (!known.error_type.empty()) message.name = known.error_type;
    message.data = known.stack_trace.empty() ? known.message : known.stack_trace;
  }
  flat.messages.push_back(message);
}

/// What `error.type` would say of a call whose span has the older names, and so only an exception.
/// Python names the class without its module, as in the status's message.
std::string_view error_type_of(const Message& exception, std::string_view status_message) {
  const std::string_view named = status_message.substr(0, status_message.find(':'));
  return !named.empty() && exception.name.ends_with(named) ? named : exception.name;
}

}  // namespace

const FlatEvents::Resource& resource_of(FlatEvents& flat, const Event& otlp_record) {
  const std::string_view envelope = native::envelope_of(otlp_record.attributes);
  if (!envelope.empty() && envelope == flat.resource.envelope) return flat.resource;
  FlatEvents::Resource& resource = flat.resource = {envelope, unknown_service};
  std::string_view instance;
  proto::for_each(find(find(envelope, 1).bytes, 1).bytes, [&](const Field& pair) {
    const std::string_view key = pair.number == 1 ? find(pair.bytes, 1).bytes : "";
    const std::string_view value = find(pair.bytes, 2).bytes;
    if (key == "service.name") resource.service = text_of_any(flat, value);
    if (key == "host.name") resource.host = text_of_any(flat, value);
    if (key == "service.instance.id") instance = text_of_any(flat, value);
    // A list, whose last is taken.
    if (key == "host.ip") resource.ip = text_of_any(flat, find(find(value, 5).bytes, 1).bytes);
  });
  if (resource.host.empty()) resource.host = instance;
  if (resource.service.empty()) resource.service = unknown_service;
  return resource;
}

void add_otlp_span(FlatEvents& flat, const Event& event) {
  const Span span = read_span(flat, event.body);
  const Known& known = span.known;
  const bool success = find(span.status, 3).bits != error_status;
  const auto index = static_cast<uint32_t>(flat.messages.size());
  flat.messages.push_back(
      {.kind = Message::Kind::transaction,
       .success = success,
       .time = from_nanoseconds(static_cast<int64_t>(span.start)),
       .duration = Duration(static_cast<int64_t>(span.end - span.start)),
       .type = type_of(span.kind, known),
       .name = span.name,
       .status = !known.http_status.empty() || success ? known.http_status : known.error_type,
       .data = known.statement.empty() ? find(span.status, 2).bytes : known.statement,
       .peer = peer_of(flat, span.kind, known)});
  if (span.has_events) {
    proto::for_each_item(event.body, 11, [&](std::string_view item) {
      if (!flat.is_overfull()) add_span_event(flat, item, index);
    });
  }
  if (Message& own = flat.messages[index];
      !success && own.status.empty() && (!known.method.empty() || !known.database.empty()) &&
      flat.messages.size() > index + 1 && flat.messages.back().type == "Exception")
    own.status = error_type_of(flat.messages.back(), find(span.status, 2).bytes);
  const FlatEvents::Resource& resource = resource_of(flat, event);
  const bool is_root = span.parent_id.find_first_not_of('\0') == std::string_view::npos;
  flat.finish({event, resource.service, resource.host, resource.ip, known.thread,
               flat.keep_in_hex(span.id), is_root ? "" : flat.keep_in_hex(span.parent_id),
               flat.keep_in_hex(span.trace_id), index});
}

}  // namespace weir::apm
