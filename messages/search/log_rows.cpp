#include "messages/search/log_rows.hpp"

#include <fmt/format.h>

#include <unordered_map>

#include "messages/base/text.hpp"
#include "messages/base/units.hpp"
#include "messages/codecs/json/json.hpp"
#include "messages/codecs/json/json_reader.hpp"
#include "messages/codecs/native.hpp"
#include "messages/model/apm/tree.hpp"
#include "messages/model/log_fields.hpp"

namespace weir::apm {
namespace {

constexpr char text_shape = 't';
constexpr char line_shape = 'l';
constexpr char native_shape = 'n';
/// By the index in `Value`, and then the same for the attribute that has become `_msg`.
constexpr std::string_view type_letters = "sidbSIDB";
constexpr char empty_letter = 'e';
constexpr size_t type_count = std::variant_size_v<Value>;

/// An attribute that has the name of one of a row's own fields gets one more '_' in front.
bool needs_underscore(std::string_view name) {
  static constexpr auto own = std::to_array<std::string_view>(
      {"", "msg", "time", "stream", "stream_id", "seq", "line", "level", "stack", "shape"});
  return (name.empty() || name.front() == '_') &&
         contains(own, name.substr(std::min(name.size(), name.find_first_not_of('_'))));
}

void add_attribute(std::string_view name, const Value& value, RowSink& sink) {
  if (const auto* text = std::get_if<std::string_view>(&value)) return sink.add(name, *text);
  const auto* integer = std::get_if<int64_t>(&value);
  if (integer == nullptr) return sink.add(name, to_text(value));
  const fmt::format_int digits(*integer);
  sink.add(name, {digits.data(), digits.size()});
}

/// Whether the line is a JSON object whose members have all become attributes, or the time. It then
/// says nothing that they do not, and would double the store.
bool is_parsed_json(const Event& log) {
  static constexpr auto times =
      std::to_array<std::string_view>({"time", "timestamp", "ts", "@timestamp"});
  if (!log.body.starts_with('{')) return false;
  thread_local std::vector<std::string_view> names;
  names.clear();
  log.attributes.for_each([](const Attribute& one) { names.push_back(one.name); });
  auto next = names.begin();
  bool has_all = true;
  const auto read = flatten_json(log.body, [&](std::string_view name, const Value& /*value*/) {
    if (!has_all || contains(times, name)) return;
    next = std::find(next, names.end(), name);
    has_all = next != names.end();
  });
  return read && has_all;
}

char shape_of(const native::Plain& log, const LogFields& fields) {
  if (log.is_native()) return native_shape;
  if (fields.message.empty() || fields.message == log.event().body) return text_shape;
  return is_parsed_json(log.event()) ? json_line_shape : line_shape;
}

/// The first word near the start that is a level, in capitals or in square brackets.
std::string_view level_stated_in(std::string_view text) {
  static constexpr auto levels =
      std::to_array<std::string_view>({"trace", "debug", "info", "notice", "warn", "warning",
                                       "error", "severe", "crit", "critical", "fatal"});
  const size_t last = std::min<size_t>(text.size(), 120);
  for (size_t first = 0; first < last; ++first) {
    size_t end = first;
    while (end < text.size() && (is_alphanumeric(text[end]) || text[end] == '_')) ++end;
    const std::string_view word = text.substr(first, end - first);
    const bool is_bracketed = first > 0 && text[first - 1] == '[' && text.substr(end, 1) == "]";
    first = end;
    if (word.size() < 4 || word.size() > 8 || !is_letter(word.back())) continue;
    const auto is_capital = [](char c) { return c <= 'Z'; };
    if ((is_bracketed || std::ranges::all_of(word, is_capital)) && contains(levels, to_lower(word)))
      return name_of(static_cast<Level>(severity_named(word).grade));
  }
  return "";
}

/// An OTLP log shows a map as JSON. Its members become fields too, under dotted names.
void add_maps(const Event& log, RowSink& sink) {
  const auto add_members = [&](std::string_view outer, std::string_view text) {
    if (!text.starts_with("{\"") || !check_json(text)) return;
    std::ignore = flatten_json(text, [&](std::string_view inner, const Value& value) {
      const std::string name = std::string(outer).append(outer.empty() ? "" : ".").append(inner);
      add_attribute(needs_underscore(name) ? '_' + name : name, value, sink);
    });
  };
  log.attributes.for_each([&](const Attribute& one) {
    const auto* text = std::get_if<std::string_view>(&one.value);
    if (text != nullptr && one.name.size() <= longest_name) add_members(one.name, *text);
  });
  add_members("", log.body);
}

Value typed(std::string_view text, size_t type) {
  switch (type) {
    case 1: return parse_integer(text).value_or(0);
    case 2: return parse_whole<double>(text).value_or(0);
    case 3: return text == "true";
    default: return text;
  }
}

std::string json_line_of(const Attributes& attributes) {
  std::string line = "{";
  attributes.for_each([&](const Attribute& one) {
    // Gatherers add these.
    if (one.name == "file" || one.name == "peer") return;
    put_json_value(put_json_name(line, one.name), one.value);
  });
  return line + '}';
}

}  // namespace

void add_log_row(const Event& log, RowSink& sink) {
  const native::Plain plain(log);
  const Event& event = plain.event();
  const LogFields fields = log_fields_of(event.attributes);
  const std::string_view service = fields.service.empty() ? unknown_service : fields.service;
  const bool has_message = !plain.is_native() && !fields.message.empty();
  thread_local std::string shape;
  shape.assign(1, shape_of(plain, fields));
  const auto file = fields.service.empty() ? event.attributes.find("file") : std::nullopt;
  const auto* path = file ? std::get_if<std::string_view>(&*file) : nullptr;
  sink.begin_row(event.time, {service, fields.host, path == nullptr ? "" : *path});
  sink.add(logsql::message_field, has_message ? fields.message : event.body);
  if (shape.front() == line_shape) sink.add(line_field, event.body);
  event.attributes.for_each([&](const Attribute& one) {
    const bool is_message = has_message && one.name.data() == fields.message_name.data();
    const auto* text = std::get_if<std::string_view>(&one.value);
    shape += text != nullptr && text->empty()
                 ? empty_letter
                 : type_letters[one.value.index() + (is_message ? type_count : 0)];
    put_sized(shape, one.name);
    if (is_message) return;
    needs_underscore(one.name) ? add_attribute('_' + std::string(one.name), one.value, sink)
                               : add_attribute(one.name, one.value, sink);
  });
  const std::string_view level = name_of(static_cast<Level>(fields.severity.grade));
  sink.add("service", service);
  sink.add("host", fields.host);
  sink.add("level", level);
  sink.add("trace_id", fields.trace_id);
  sink.add("span_id", fields.span_id);
  sink.add(level_field,
           level.empty() ? level_stated_in(has_message ? fields.message : event.body) : level);
  sink.add(stack_field, fields.stack_trace);
  sink.add(shape_field, shape);
  if (plain.is_native()) add_maps(event, sink);
}

OwnedEvent log_of(const logsql::Row& row) {
  std::unordered_map<std::string_view, std::string_view> values;
  for (const logsql::Field& field : row) values.emplace(field.name, field.value);
  OwnedEvent log;
  log.time = parse_timestamp(values[logsql::time_field]).value_or(Timestamp());
  ByteReader in(values[shape_field]);
  const auto shape = in.fixed<char>();
  if (shape == native_shape) log.attributes = native::mark(native::text_encoding);
  while (!in.empty()) {
    const size_t letter = type_letters.find(in.fixed<char>());
    const std::string_view name = in.sized();
    if (letter == std::string_view::npos) {
      log.attributes.add(name, "");
      continue;
    }
    const std::string field = letter >= type_count     ? std::string(logsql::message_field)
                              : needs_underscore(name) ? '_' + std::string(name)
                                                       : std::string(name);
    const auto found = values.find(field);
    log.attributes.add(name,
                       typed(found == values.end() ? "" : found->second, letter % type_count));
  }
  log.body = shape == json_line_shape
                 ? json_line_of(log.attributes.view())
                 : std::string(values[shape == line_shape ? line_field : logsql::message_field]);
  return log;
}

}  // namespace weir::apm
