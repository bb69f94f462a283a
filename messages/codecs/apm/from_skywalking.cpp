#include <fmt/core.h>

#include <array>
#include <unordered_map>

#include "messages/base/text.hpp"
#include "messages/codecs/apm/flat.hpp"
#include "messages/codecs/protobuf/protobuf.hpp"

namespace weir::apm {
namespace {

using proto::Field;
using proto::find;

enum SpanType : uint8_t { entry_span, exit_span };
enum Layer : uint8_t { database = 1, rpc, http, mq, cache };

std::string_view type_of_layer(uint64_t type, uint64_t layer) {
  if (layer == mq) return "MQ";
  if (type == entry_span) return layer == http ? "URL" : "Service";
  if (layer == database) return "SQL";
  if (layer == cache) return "Cache";
  return type == exit_span ? "Call" : "Local";
}

Timestamp time_of(uint64_t milliseconds) {
  return Timestamp(
      std::chrono::milliseconds(std::min<uint64_t>(milliseconds, latest_milliseconds)));
}

std::string_view id_of(FlatEvents& flat, std::string_view segment, uint64_t span) {
  return flat.keep(
      fmt::format("{}.{}", shortened(segment, longest_name / 2), static_cast<int32_t>(span)));
}

/// The last line of a Python traceback starts with the exception's type.
std::string_view exception_in(std::string_view traceback) {
  while (traceback.ends_with('\n')) traceback.remove_suffix(1);
  const std::string_view line = traceback.substr(traceback.rfind('\n') + 1);
  return line.substr(0, line.find(':'));
}

void add_span_log(FlatEvents& flat, std::string_view log, uint32_t parent) {
  Message message{
      .parent = parent, .time = flat.messages[parent].time, .type = "Event", .name = "log"};
  std::string_view exception;
  std::string_view stack_trace;
  proto::for_each(log, [&](const Field& field) {
    if (field.number == 1 && field.bits != 0) message.time = time_of(field.bits);
    const std::string_view key = field.number == 2 ? find(field.bytes, 1).bytes : "";
    const std::string_view value = find(field.bytes, 2).bytes;
    if (key == "event") message.name = value;
    if (key == "message") message.data = value;
    if (key == "error.kind") exception = value;
    if (key == "stack" || key == "Stack" || key == "Traceback") stack_trace = value;
    if (key == "Traceback") exception = exception_in(value);
    if (key == "Stack") exception = value.substr(0, value.find_first_of(":\n"));
  });
  if (!exception.empty() || !stack_trace.empty()) {
    message.type = "Exception";
    message.success = false;
    message.name = exception.empty() ? "exception" : exception;
    if (!stack_trace.empty()) message.data = stack_trace;
  }
  flat.messages.push_back(message);
}

/// Returns the span's id and its parent's, in the segment.
std::pair<uint32_t, uint32_t> add_span(FlatEvents& flat, Tree& tree, std::string_view span) {
  std::array<Field, 14> fields;
  Message message{.kind = Message::Kind::transaction};
  proto::for_each(span, [&](const Field& field) {
    if (field.number < fields.size()) fields.at(field.number) = field;
    if (field.number != 12) return;
    const std::string_view key = find(field.bytes, 1).bytes;
    if (key == "http.status_code" || key == "status_code")
      message.status = find(field.bytes, 2).bytes;
    if (key == "db.statement" || key == "http.url" || key == "url")
      message.data = find(field.bytes, 2).bytes;
  });
  const std::string_view reference = fields[5].bytes;
  message.success = fields[11].bits == 0;
  message.time = time_of(fields[3].bits);
  message.duration = time_of(fields[4].bits) - message.time;
  message.type = type_of_layer(fields[8].bits, fields[9].bits);
  message.name = fields[6].bytes;
  message.id = id_of(flat, tree.id, fields[1].bits);
  if (message.is_entry()) message.peer = find(reference, 8).bytes;
  if (fields[8].bits == exit_span) message.peer = fields[7].bytes;
  if (!reference.empty())
    tree.parent_id = id_of(flat, find(reference, 3).bytes, find(reference, 4).bits);
  const auto index = static_cast<uint32_t>(flat.messages.size());
  flat.messages.push_back(message);
  if (fields[13].number != 0) {
    proto::for_each_item(span, 13, [&](std::string_view log) {
      if (!flat.is_overfull()) add_span_log(flat, log, index);
    });
  }
  return {static_cast<uint32_t>(fields[1].bits), static_cast<uint32_t>(fields[2].bits)};
}

}  // namespace

void add_skywalking_segment(FlatEvents& flat, const Event& event) {
  Tree tree{.source = event, .first = static_cast<uint32_t>(flat.messages.size())};
  proto::for_each(event.body, [&](const Field& field) {
    if (field.number == 1) tree.trace_id = field.bytes;
    if (field.number == 2) tree.id = field.bytes;
    if (field.number == 4) tree.service = field.bytes;
    if (field.number == 5) tree.host = field.bytes;
  });
  // Spans come in the order in which they ended, so children before their parents.
  std::unordered_map<uint32_t, uint32_t> indices;
  std::vector<std::pair<uint32_t, uint32_t>> parents;
  proto::for_each(event.body, [&](const Field& field) {
    if (field.number != 3 || !field.is_sized() || flat.is_overfull()) return;
    const auto index = static_cast<uint32_t>(flat.messages.size());
    const auto [id, parent] = add_span(flat, tree, field.bytes);
    indices[id] = index;
    if (parent != id) parents.emplace_back(index, parent);
  });
  for (const auto& [index, parent] : parents) {
    if (const auto found = indices.find(parent); found != indices.end())
      flat.messages[index].parent = found->second;
  }
  flat.finish(tree);
}

}  // namespace weir::apm
