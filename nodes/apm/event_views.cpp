#include "messages/codecs/json.hpp"
#include "messages/codecs/native.hpp"
#include "nodes/apm/views.hpp"

namespace weir::apm {
namespace {

/// Those whose names start with `prefix`, without it.
std::string object_of(const Attributes& attributes, std::string_view prefix = "") {
  std::string json = "{";
  attributes.for_each([&](const Attribute& one) {
    if (!one.name.starts_with(prefix)) return;
    put_json_string(json += json.size() > 1 ? "," : "", one.name.substr(prefix.size()));
    put_json_value(json += ':', one.value);
  });
  return json + '}';
}

}  // namespace

void show_logs(const Query& query, const std::vector<OwnedEvent>& events, Sheet& sheet) {
  Flat flat;
  for (const OwnedEvent& event : events) std::ignore = flat.add(event.view());
  // Of those with one time, each node has listed the later ones last.
  std::ranges::stable_sort(flat.logs, {}, &Log::time);
  std::ranges::reverse(flat.logs);
  flat.logs.resize(std::min<uint64_t>(flat.logs.size(), query.limit));
  for (const Log& log : flat.logs) {
    const size_t line_end =
        sheet.is_json() ? log.text.size() : std::min(log.text.find('\n'), log.text.size());
    sheet.row()
        .time("time", log.time)
        .text("service", log.service)
        .text("host", log.host)
        .text("level", name_of(log.level))
        .text("trace_id", log.trace_id)
        .text("text", log.text.substr(0, line_end))
        .aside(log.text.substr(line_end) + '\n' + log.stack_trace, 20);
    if (sheet.is_json())
      sheet.raw("attributes", object_of(native::Plain(log.source).event().attributes));
  }
}

void show_business(const Query& query, std::vector<OwnedEvent> events, Sheet& sheet) {
  std::ranges::sort(events, std::greater(), [](const OwnedEvent& row) {
    return std::pair(row.time, row.attributes.view().encoded());
  });
  events.resize(std::min<uint64_t>(events.size(), query.limit));
  for (const OwnedEvent& row : events) {
    const Attributes attributes = row.attributes.view();
    sheet.row().time("time", row.time);
    for (const char* key : {"service", "type", "name", "user_id", "business_id", "trace_id"})
      sheet.text(key, text_at(attributes, key));
    for (const char* key : {"host", "status", "tree_id"})
      sheet.hidden_text(key, text_at(attributes, key));
    const std::string own = object_of(attributes, business::field_prefix);
    sheet.hidden_text("data", row.body);
    sheet.is_json() ? sheet.raw("fields", own) : sheet.text("fields", own);
  }
}

}  // namespace weir::apm
