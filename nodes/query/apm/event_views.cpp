#include "messages/codecs/apm/flat.hpp"
#include "messages/codecs/json/json.hpp"
#include "messages/codecs/native.hpp"
#include "nodes/query/apm/views.hpp"

namespace weir::apm {
namespace {

/// Those whose names start with `prefix`, without it.
std::string object_of(const Attributes& attributes, std::string_view prefix = "") {
  std::string json = "{";
  attributes.for_each([&](const Attribute& one) {
    if (!one.name.starts_with(prefix)) return;
    put_json_value(put_json_name(json, one.name.substr(prefix.size())), one.value);
  });
  return json + '}';
}

}  // namespace

void show_logs(const Query& query, const std::vector<OwnedEvent>& events, ResultTable& table) {
  FlatEvents flat;
  for (const OwnedEvent& event : events) std::ignore = flat.add(event.view());
  // Of those with one time, each node has listed the later ones last.
  std::ranges::stable_sort(flat.logs, {}, &Log::time);
  std::ranges::reverse(flat.logs);
  flat.logs.resize(std::min<uint64_t>(flat.logs.size(), query.limit));
  for (const Log& log : flat.logs) {
    const size_t line_end =
        table.is_json() ? log.text.size() : std::min(log.text.find('\n'), log.text.size());
    table.row()
        .time("time", log.time)
        .text("service", log.service)
        .text("host", log.host)
        .text("level", name_of(log.level))
        .text("trace_id", log.trace_id)
        .text("text", log.text.substr(0, line_end))
        .aside(std::string(log.text.substr(line_end)).append(1, '\n').append(log.stack_trace), 20);
    if (table.is_json())
      table.raw("attributes", object_of(native::Plain(log.source).event().attributes));
  }
}

void show_business(const Query& query, std::vector<OwnedEvent> events, ResultTable& table) {
  std::ranges::sort(events, std::greater(), [](const OwnedEvent& row) {
    return std::pair(row.time, row.attributes.view().encoded());
  });
  events.resize(std::min<uint64_t>(events.size(), query.limit));
  for (const OwnedEvent& row : events) {
    const Attributes attributes = row.attributes.view();
    table.row().time("time", row.time);
    for (const char* key : {"service", "type", "name", "user_id", "business_id", "trace_id"})
      table.text(key, text_at(attributes, key));
    for (const char* key : {"host", "status", "tree_id"})
      table.hidden_text(key, text_at(attributes, key));
    const std::string own = object_of(attributes, business::field_prefix);
    table.hidden_text("data", row.body);
    table.is_json() ? table.raw("fields", own) : table.text("fields", own);
  }
}

}  // namespace weir::apm
