#include <fmt/core.h>

#include <cmath>
#include <set>

#include "messages/base/text.hpp"
#include "messages/codecs/json/json.hpp"
#include "messages/codecs/native.hpp"
#include "nodes/query/apm/views.hpp"
#include "nodes/query/traces/trace.hpp"

namespace weir::apm {
namespace {

constexpr double bar_width = 30;
constexpr size_t deepest_indent = 30;
/// A table has the details of a trace with more spans only where they are likely to matter.
constexpr size_t most_detailed_spans = 50;
constexpr size_t detailed_slowest = 10;
constexpr size_t most_logs_of_a_span = 10;

/// Of a name that is given twice, the first value stands.
std::string json_of(Details details) {
  std::string json = "{";
  std::set<std::string_view> names;
  for (const Detail& one : details) {
    if (!names.insert(one.name).second) continue;
    put_json_name(json, one.name);
    if (one.form == Detail::Form::json) {
      json += std::get<std::string_view>(one.value);
    } else {
      put_json_value(json, one.value);
    }
  }
  return json + '}';
}

std::string scope_json_of(const Origin& origin) {
  std::vector<std::string> names;
  names.reserve(origin.scope.size());
  std::vector<Detail> all;
  if (!origin.scope_name.empty()) all.push_back({"name", origin.scope_name});
  if (!origin.scope_version.empty()) all.push_back({"version", origin.scope_version});
  for (const Detail& one : origin.scope)
    all.push_back({names.emplace_back("attributes.").append(one.name), one.value, one.form});
  return json_of(all);
}

std::string abridged(std::string_view text) {
  const std::string_view shown = shortened(text, 200);
  return printable(shown) + (shown.size() < text.size() ? "…" : "");
}

/// "head name=value name=value", on as many lines as it takes. A value that is `known` is left out.
std::string lines_of_details(std::string head, Details details, std::string_view known = "") {
  constexpr size_t width = 110;
  size_t line_start = 0;
  for (const Detail& one : details) {
    const std::string value = to_text(one.value);
    if (!known.empty() && value == known) continue;
    const std::string pair = abridged(one.name) + '=' + abridged(value);
    if (head.size() > line_start && head.size() - line_start + pair.size() > width) {
      line_start = (head += '\n').size();
    } else if (!head.empty()) {
      head += "  ";
    }
    head += pair;
  }
  return head;
}

class Waterfall {
 public:
  Waterfall(const std::vector<OwnedEvent>& trees, const std::vector<OwnedEvent>& logs,
            ResultTable& table)
      : trace_(trees), steps_(trace_.steps()), logs_of_(steps_.size()), table_(table) {
    for (const Trace::Step& step : steps_) start_ = std::min(start_, step.message.time);
    for (const Trace::Step& step : steps_) length_ = std::max(length_, end_of(step.message));
    for (const OwnedEvent& log : logs) std::ignore = logs_.add(log.view());
    std::ranges::stable_sort(logs_.logs, {}, &Log::time);
    if (!steps_.empty()) place_logs();
  }

  std::string show(std::string_view asked_id) {
    const std::vector<bool> detailed = choose_detailed(trace_.find(asked_id));
    size_t bare = 0;
    for (size_t at = 0; at < steps_.size(); ++at) {
      const Trace::Step& step = steps_[at];
      show_cells(step);
      if (table_.is_json()) {
        put_details(step, logs_of_[at]);
        continue;
      }
      if (detailed[at]) show_details(step);
      if (!detailed[at] && step.details.attributes.size() + step.details.links.size() > 0) ++bare;
      if (!step.message.success) table_.aside(step.message.data, 6);
      show_logs_of(logs_of_[at]);
    }
    if (bare == 0) return "";
    return fmt::format("the attributes of {} rows are left out; use --json, or give a span's id",
                       bare);
  }

 private:
  struct PlacedLog {
    const Log& log;
    std::string span_id;
    AttributeList attributes;
  };

  void place_logs() {
    // A part whose caller is missing can begin before the root.
    const auto root = std::ranges::find_if(
        steps_, [](const Trace::Step& step) { return step.details.parent_id.empty(); });
    const size_t top = root == steps_.end() ? 0 : static_cast<size_t>(root - steps_.begin());
    for (const Log& log : logs_.logs) {
      const native::Plain plain(log.source);
      const Attributes& attributes = plain.event().attributes;
      std::string id(log.span_id);
      // SkyWalking numbers the spans of each segment, from 0.
      if (const std::string segment = text_at(attributes, "segment_id"); !segment.empty())
        id = fmt::format("{}.{}", segment, id.empty() ? "0" : id);
      uint32_t span = trace_.find(id);
      if (span == no_parent) span = trace_.find(to_lower(id));
      logs_of_[span == no_parent ? top : span].push_back(
          {log, std::move(id), AttributeList(attributes)});
    }
  }

  [[nodiscard]] std::vector<bool> choose_detailed(uint32_t asked) const {
    std::vector<size_t> spans;
    for (size_t at = 0; at < steps_.size(); ++at) {
      if (steps_[at].is_span()) spans.push_back(at);
    }
    std::vector<bool> detailed(steps_.size(), spans.size() <= most_detailed_spans);
    std::ranges::stable_sort(spans, std::greater(),
                             [&](size_t at) { return steps_[at].message.duration; });
    spans.resize(std::min(spans.size(), detailed_slowest));
    for (const size_t at : spans) detailed[at] = true;
    for (size_t at = 0; at < steps_.size(); ++at) {
      const Trace::Step& step = steps_[at];
      if (at == 0 || at == asked || !step.message.success ||
          (!step.is_span() && step.parent != no_parent && detailed[step.parent]))
        detailed[at] = true;
    }
    return detailed;
  }

  /// In nanoseconds.
  [[nodiscard]] double offset_of(Timestamp time) const {
    const auto later = static_cast<uint64_t>(to_nanoseconds(std::max(time, start_)));
    const auto earlier = static_cast<uint64_t>(to_nanoseconds(std::min(time, start_)));
    return static_cast<double>(later - earlier) * (time < start_ ? -1 : 1);
  }

  [[nodiscard]] double end_of(const Message& message) const {
    return offset_of(message.time) + static_cast<double>(message.duration.count());
  }

  [[nodiscard]] std::string bar_of(const Message& message) const {
    const double first =
        std::min(bar_width - 1, std::floor(offset_of(message.time) / length_ * bar_width));
    const double end = std::ceil(end_of(message) / length_ * bar_width);
    std::string bar;
    for (int cell = 0; cell < bar_width; ++cell) {
      const bool covered = cell >= first && cell < std::max(end, first + 1);
      bar += !covered ? "·" : message.kind == Message::Kind::transaction ? "█" : "◆";
    }
    return bar;
  }

  void show_cells(const Trace::Step& step) {
    constexpr auto kinds =
        std::to_array<std::string_view>({"event", "transaction", "heartbeat", "business"});
    const Message& message = step.message;
    const Tree& tree = step.tree;
    table_.row().text("service", tree.service);
    if (table_.is_json()) {
      table_.count("depth", step.depth)
          .text("kind", kinds.at(static_cast<size_t>(message.kind)))
          .text("type", message.type)
          .text("name", message.name)
          .time("time", message.time);
    } else {
      std::string title(2 * std::min(step.depth, deepest_indent), ' ');
      title.append(message.type).append(" ").append(shortened(message.name, 80));
      if (step.depth == 0 && !tree.parent_id.empty()) title += " (its caller is missing)";
      table_.text("message", title).text("waterfall", bar_of(message));
    }
    table_.milliseconds("start_ms", offset_of(message.time))
        .milliseconds("duration_ms",
                      step.is_span() ? std::optional(message.duration.count()) : std::nullopt)
        .text("status", table_.is_json() || message.success
                            ? std::string(message.status)
                            : "FAILED: " + std::string(message.status))
        .flag("success", message.success);
    for (const auto& [key, text] : {std::pair{"data", message.data},
                                    {"peer", message.peer},
                                    {"id", message.id},
                                    {"host", tree.host},
                                    {"ip", tree.ip},
                                    {"thread", tree.thread},
                                    {"trace_id", tree.trace_id},
                                    {"tree_id", tree.id},
                                    {"parent_id", tree.parent_id},
                                    {"span_id", step.is_span() ? step.details.id : ""},
                                    {"span_kind", step.details.kind},
                                    {"status_message", step.details.status_message}})
      table_.hidden_text(key, text);
  }

  void put_details(const Trace::Step& step, const std::vector<PlacedLog>& placed) {
    ResultTable links(true);
    for (const SpanLink& link : step.details.links)
      links.row()
          .text("trace_id", link.trace_id)
          .text("span_id", link.span_id)
          .raw("attributes", json_of(link.attributes));
    ResultTable logs(true);
    for (const auto& [log, span_id, attributes] : placed) {
      std::vector<Detail> all;
      attributes.view().for_each([&](const Attribute& one) {
        all.push_back({one.name, one.value});
      });
      logs.row()
          .time("time", log.time)
          .number("start_ms", offset_of(log.time) / 1e6)
          .text("level", name_of(log.level))
          .text("service", log.service)
          .text("host", log.host)
          .text("text", log.text)
          .text("span_id", span_id)
          .raw("attributes", json_of(all));
    }
    const Origin origin = step.is_span() ? *step.details.origin : Origin();
    table_.raw("attributes", json_of(step.details.attributes))
        .raw("resource", json_of(origin.resource))
        .raw("scope", scope_json_of(origin))
        .raw("links", links.finish_list())
        .raw("logs", logs.finish_list());
  }

  void show_details(const Trace::Step& step) {
    constexpr size_t most_lines = 12;
    const Message& message = step.message;
    table_.aside(lines_of_details("", step.details.attributes, message.success ? "" : message.data),
                 most_lines);
    std::string links;
    for (const SpanLink& link : step.details.links)
      links += lines_of_details(fmt::format("link to trace {}, span {}", abridged(link.trace_id),
                                            abridged(link.span_id)),
                                link.attributes) +
               '\n';
    table_.aside(links, most_lines);
    const std::string resource = lines_of_details("resource", step.details.origin->resource);
    if (resources_.insert(resource).second) table_.aside(resource, most_lines);
  }

  void show_logs_of(const std::vector<PlacedLog>& placed) {
    std::string lines;
    for (const PlacedLog& one : placed) {
      const std::string_view text = one.log.text;
      const std::string_view level = name_of(one.log.level);
      lines += fmt::format("log at {:.1f} ms: {}{}{}\n", offset_of(one.log.time) / 1e6, level,
                           level.empty() ? "" : " ", abridged(trim(text)));
    }
    table_.aside(lines, most_logs_of_a_span);
  }

  Trace trace_;
  const std::vector<Trace::Step>& steps_;
  FlatEvents logs_;
  std::vector<std::vector<PlacedLog>> logs_of_;  ///< By step.
  std::set<std::string> resources_;              ///< Each is shown once.
  ResultTable& table_;
  Timestamp start_ = Timestamp::max();
  double length_ = 1;
};

}  // namespace

std::string show_trace(const std::vector<OwnedEvent>& trees, const std::vector<OwnedEvent>& logs,
                       std::string_view asked_id, ResultTable& table) {
  return Waterfall(trees, logs, table).show(asked_id);
}

}  // namespace weir::apm
