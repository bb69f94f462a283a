#include "actors/parsers/multiline.hpp"

#include "actors/filters/pattern.hpp"
#include "actors/parsers/joiner.hpp"
#include "messages/event.hpp"

namespace weir {
namespace {

/// Java, Python, Node.js, .NET and Go.
constexpr const char* stack_trace_line =
    R"(^(\s|$|Caused by: |Traceback \(most recent|During handling of the above|The above exception was|)"
    R"(--- End of |goroutine \d+ \[|created by |[\w./*()\[\]-]+\(.*\)$|[\w.$]*(Exception|Error|Throwable)(:|$)))";

class Multiline final : public Joiner {
 public:
  explicit Multiline(const Setting& options)
      : Joiner(options),
        marks_starts_(options["starts"]),
        pattern_(compile_pattern(marks_starts_          ? options["starts"].text
                                 : options["continues"] ? options["continues"].text
                                                        : stack_trace_line)) {}

 private:
  bool take_line(EventDraft& draft) override {
    const std::string_view line = draft.event().body;
    Source& source = source_of(draft.event());
    if (!source.held) {
      hold(source, draft.event());
      return false;
    }
    const bool continues =
        RE2::PartialMatch({line.data(), line.size()}, *pattern_) != marks_starts_;
    if (continues && fits(source, 1 + line.size())) {
      source.held->body.append(1, '\n').append(line);
      return false;
    }
    OwnedEvent record = release(source);
    if (continues) record.attributes.set(cut_attribute, true);
    hold(source, draft.event());
    draft.replace(std::move(record));
    return true;
  }

  /// Silence is how a file's last record ends.
  void mark_unfinished(OwnedEvent& /*record*/) const override {}

  bool marks_starts_;
  std::unique_ptr<const RE2> pattern_;
};

Result<> check(const Setting& options) {
  if (!options["starts"] || !options["continues"]) return {};
  return fail(Code::invalid, "give 'starts' or 'continues', not both");
}

}  // namespace

Plugin multiline_parser() {
  return {{.role = PluginRole::parser,
           .name = "multiline",
           .summary = "Joins lines into one event. By default it joins the stack traces of Java, "
                      "Python, Node.js, .NET and Go to the line before.",
           .options = Joiner::options_with(
               {{.name = "starts",
                 .summary = "A regular expression that only a record's first line matches.",
                 .check = check_pattern},
                {.name = "continues",
                 .summary = "One that only its other lines match.",
                 .check = check_pattern}},
               "1s"),
           .check = check,
           .before_queue = true},
          filter_maker<Multiline>()};
}

}  // namespace weir
