#include "actors/plugins/parsers/stack_trace.hpp"

#include <algorithm>
#include <array>

#include "actors/transform/pattern.hpp"
#include "messages/base/lookup.hpp"

namespace weir::stack_trace {
namespace {

enum class Line : uint8_t {
  stamped,
  traceback,
  python_group,
  python_frame,
  python_link,
  go_start,
  go_frame,
  go_part,
  ruby_frame,
  ruby_exception,
  frame,
  cause,
  bracket,
  ending,
  rust_panic,
  node_location,
  uncaught,
  exception,
  indented,
  object,
  other,
};

/// How each kind of line begins, in the order of `Line`. The first that fits counts.
// NOLINTBEGIN(bugprone-suspicious-missing-comma): long patterns go on in the next line.
constexpr auto beginnings = std::to_array<std::string_view>({
    R"((?:\x1b\[[\d;]*m)*[\[(<]?(?:\d{4}[-/.]\d\d?[-/.]\d|\d\d?[-/.]\w{2,3}[-/.]\d\d|\d\d:\d\d:\d\d|)"
    R"(\d{6,}[ T.\]]|(?:[A-Z][a-z]{2},? )?(?:[A-Z][a-z]{2} +\d\d?|\d\d? [A-Z][a-z]{2}),? \d\d|)"
    R"((?:TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|SEVERE|FATAL|CRITICAL)\b|[IWEF]\d{4} |)"
    R"([DIWEF], \[|(?:trce|dbug|info|warn|fail|crit): |(?:time|ts|level)=|\d{1,3}>|\d+\.\d+\.\d+\.\d+ ))",
    R"(Traceback \(most recent)",
    R"(  \+ Exception Group Traceback)",
    R"(  File "[^"]*", line \d)",
    R"(During handling of the above|The above exception was|Stack \(most recent)",
    R"(panic: |fatal error: |runtime: goroutine stack exceeds|SIG[A-Z]+: |unexpected fault address)",
    R"(goroutine \d+ .*\[|\t\S.*\.(?:go|s):\d+)",
    R"(\[signal |created by |runtime stack:|runtime: |exit status \d|PC=0x|\.\.\..* frames elided|)"
    R"([a-z]\w{1,5} +0x[\da-f]+$|-----$)",
    R"((?:\s+(?:\d+: )?from )?\S+:\d+:in [`'][^']*'$)",
    R"(\S+:\d+:in [`'].*': )",
    R"(\s+(?:at \S|\.\.\. \d+ (?:more|common)|\d+: +\S)|\s*--- End of |[Ss]tack backtrace:)",
    R"(\s*(?:Caused by:|Wrapped by: |Suppressed: |---> |\[cause\]: )|Require stack:)",
    R"([}\]]$)",
    R"(Node\.js v\d|\(Use `node |note: (?:run with|Some details)|fatal runtime error: |)"
    R"(ClientConnectionId(?: before routing)?:|Error Number:-?\d|Routing Destination:)",
    R"(thread '.*' (?:\(\d+\) )?(?:panicked at|has overflowed))",
    R"((?:/|file://|node:|[A-Z]:\\|\[eval\]|\[stdin\]|<anonymous|evalmachine\.)\S*:\d+$|undefined:\d+$)",
    R"(Exception in thread |Unhandled [Ee]xception[.:]|Uncaught )",
    R"((?:[\w.$]*(?:Exception|Error|Throwable)|(?:[a-z]\w*\.){2,}[A-Z][\w$]*)(?: \[\w+\]| \(\w+\))?(?::|$)|)"
    R"([A-Z][\w:]*(?:Error|Exception|::\w+) \()",
    R"(\s|$)",
    R"(\{")",
});
// NOLINTEND(bugprone-suspicious-missing-comma)

bool begins_with_iso_date(std::string_view line) {
  constexpr std::string_view form = "0000-00-00";
  return std::ranges::equal(form, line.substr(0, form.size()), [](char wanted, char c) {
    return wanted == '0' ? is_digit(c) : c == wanted;
  });
}

Line kind_of(std::string_view line) {
  static const auto patterns = map_each(beginnings, [](std::string_view beginning) {
    return compile_pattern("^(?:" + std::string(beginning) + ')');
  });
  static const auto any =
      compile_pattern("^(?:" + join({beginnings.begin() + 1, beginnings.end()}, "|") + ')');
  const auto is = [&](Line kind) {
    return RE2::PartialMatch(line, *patterns[static_cast<size_t>(kind)]);
  };
  // The usual lines take one or two matches.
  if (line.starts_with("\tat ") || line.starts_with("    at ")) return Line::frame;
  if (begins_with_iso_date(line) || is(Line::stamped)) return Line::stamped;
  if (!RE2::PartialMatch(line, *any)) return Line::other;
  auto kind = Line::traceback;
  while (kind != Line::other && !is(kind)) kind = static_cast<Line>(static_cast<int>(kind) + 1);
  return kind;
}

std::string_view first_line_of(std::string_view record) {
  return record.substr(0, std::min(record.substr(0, 512).find('\n'), size_t{512}));
}

bool reports_trouble(std::string_view record) {
  static const auto level = compile_pattern(R"(\b(?:ERROR|WARN|WARNING|SEVERE|FATAL|CRITICAL)\b)");
  return RE2::PartialMatch(first_line_of(record), *level);
}

bool is_routine(std::string_view record) {
  static const auto level = compile_pattern(R"(\b(?:TRACE|DEBUG|INFO)\b)");
  return RE2::PartialMatch(first_line_of(record), *level) && !reports_trouble(record);
}

/// Whether a line such as PostgreSQL's `ERROR: ...` may be of a message, and not of the log itself.
bool may_quote_error(Place place, std::string_view record, std::string_view line) {
  static const auto error = compile_pattern("^(?:ERROR|FATAL|WARNING|NOTICE): ");
  static const auto level = compile_pattern("^[A-Z]+:");
  if (place != Place::message && place != Place::last_message && place != Place::python_group)
    return false;
  const std::string_view first = first_line_of(record);
  return RE2::PartialMatch(line, *error) && !RE2::PartialMatch(first, *level) &&
         (place != Place::last_message || record.ends_with(':') || kind_of(first) == Line::stamped);
}

/// For the first line of a trace, which is logged after a line that says what failed.
Step after_log_line(Place place, std::string_view record, bool lines_wait, Place next) {
  if (place == Place::plain || place == Place::python_cause) return {Verdict::joins, next};
  if (place == Place::stamped)
    return {lines_wait && !reports_trouble(record) ? Verdict::follows : Verdict::joins, next};
  if (place == Place::message && !lines_wait) return {Verdict::joins, next};
  return {lines_wait ? Verdict::follows : Verdict::begins, next};
}

/// For a line that says nothing about itself.
Step of_text(Place place, Line kind) {
  if (place == Place::plain || place == Place::frames || place == Place::python_cause ||
      (kind == Line::object && place != Place::message))
    return {};
  return {Verdict::waits, place};
}

}  // namespace

bool is_indented(std::string_view line) {
  return line.empty() || line[0] == ' ' || line[0] == '\t';
}

bool keeps_waiting_lines(Place place, std::string_view record) {
  return place == Place::last_message && kind_of(first_line_of(record)) == Line::stamped;
}

Step step(Place place, std::string_view record, bool lines_wait, std::string_view line) {
  using enum Verdict;
  if (place == Place::python_frames && is_indented(line)) return {joins, place};
  const Line kind = kind_of(line);
  const bool ends_in_message = place == Place::last_message || place == Place::ruby;
  if (kind == Line::stamped && may_quote_error(place, record, line))
    return {place == Place::last_message && record.ends_with(':') ? joins : waits, place};
  if (kind == Line::stamped) return {ends_in_message ? begins_after : begins, Place::stamped};
  if (place == Place::announced) return {joins, Place::last_message};
  if (place == Place::python_frames)
    return {joins, kind == Line::traceback ? place : Place::last_message};
  // A frame shows that the lines since an exception were its message.
  const auto frame = [&](Place next) {
    return Step{place == Place::go && next != place && lines_wait ? follows : joins, next};
  };
  switch (kind) {
    case Line::traceback: return after_log_line(place, record, lines_wait, Place::python_frames);
    case Line::python_group:
      if (place == Place::stamped && !lines_wait && is_routine(record))
        return {begins, Place::python_group};
      return after_log_line(place, record, lines_wait, Place::python_group);
    case Line::python_frame:
      return {follows, place == Place::frames ? place : Place::python_frames};
    case Line::python_link:
      return {joins, line.starts_with('S') ? Place::frames : Place::python_cause};
    case Line::go_start: {
      const bool has_frames = record.substr(0, 4096).find("\ngoroutine ") != std::string_view::npos;
      return {place == Place::go && !has_frames ? joins : begins, Place::go};
    }
    case Line::go_frame: return {joins, Place::go};
    case Line::go_part: return place == Place::go ? Step{joins, place} : of_text(place, kind);
    case Line::ruby_frame: return frame(Place::ruby);
    case Line::ruby_exception:
      return {place == Place::ruby || place == Place::stamped ? joins : begins, Place::ruby};
    case Line::frame: return frame(Place::frames);
    case Line::cause: return frame(Place::message);
    case Line::bracket: return {place == Place::stamped ? follows : joins, place};
    case Line::ending:
      return place == Place::plain || place == Place::stamped ? of_text(place, kind)
                                                              : frame(Place::frames);
    case Line::rust_panic:
      return {begins, line.ends_with(':') ? Place::announced : Place::last_message};
    case Line::node_location: return {begins, Place::announced};
    case Line::uncaught: return {begins, Place::message};
    case Line::exception:
      // Node.js quotes the source before the exception.
      if (place == Place::last_message && kind_of(first_line_of(record)) == Line::node_location)
        return {joins, Place::message};
      return after_log_line(place, record, lines_wait, Place::message);
    case Line::indented: {
      const bool has_margin = place == Place::python_group &&
                              (trim(line).starts_with('|') || trim(line).starts_with("+-"));
      return {lines_wait && !has_margin ? waits : joins, place};
    }
    default: return of_text(place, kind);
  }
}

}  // namespace weir::stack_trace
