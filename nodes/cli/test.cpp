#include <fmt/core.h>

#include "actors/plugins/fetchers/file.hpp"
#include "messages/base/file.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/json/json.hpp"
#include "messages/codecs/text/lines.hpp"
#include "nodes/assembly/filter_plan.hpp"
#include "nodes/assembly/plugin_table.hpp"
#include "nodes/cli/commands.hpp"
#include "nodes/cli/terminal.hpp"

namespace weir::cli {
namespace {

/// With the stream that it was routed to, or nothing.
using Outcomes = std::vector<std::pair<std::string, OwnedEvent>>;

Result<const Setting*> part_of(const Setting& all, std::string_view noun, const std::string& name) {
  if (all[name]) return &all[name];
  return fail(Code::invalid, "there is no {} {}; {}", noun, quote(name), suggest(name, all.keys()));
}

Result<Outcomes> run_pipe(const Config& config, const std::string& pipe_name,
                          const std::string& sender_name, std::string_view text) {
  WEIR_LET(pipe, part_of(config.all_pipes, "pipe", pipe_name));
  const Setting none;
  WEIR_LET(sender,
           sender_name.empty() ? &none : part_of((*pipe)["senders"], "sender", sender_name));
  const Timestamp now = std::chrono::system_clock::now();
  PayloadBuilder lines;
  LineSplitter(config.limits.max_event_bytes, LineSplitter::Overlong::cut, {},
               line_style_of((*pipe)["gatherer"]))
      .split(text, LineSplitter::Rest::finish, {.time = now}, lines);
  const PayloadPtr input = lines.finish();
  FilterChain gatherers = FilterPlan::of_gatherer(builtin_plugins(), (*pipe)["gatherer"]).make();
  FilterChain senders = FilterPlan::of_sender(builtin_plugins(), (*sender)["filters"]).make();
  Outcomes outcomes;
  const auto keep = [&](const std::string& stream, const PayloadPtr& events) {
    events->for_each(
        [&](uint32_t /*index*/, const Event& event) { outcomes.emplace_back(stream, event); });
  };
  for (const auto& filtered :
       {gatherers.run(input, 0, input->count(), now), gatherers.age(forever, now)}) {
    keep("", senders.run(filtered.events, 0, filtered.events->count()).events);
    for (const auto& [stream, events] : filtered.routed) keep(stream, events);
  }
  std::ranges::stable_sort(outcomes, {}, &Outcomes::value_type::first);
  return outcomes;
}

std::string json_of(const std::string& stream, const Event& event) {
  std::string json = stream.empty() ? "{" : fmt::format(R"({{"stream":"{}",)", stream);
  put_json_members(json, event);
  return json + '}';
}

/// Empty if the event is as expected.
std::string difference(const Setting& expected, const std::string& stream, const Event& event) {
  std::vector<std::array<std::string, 3>> facts{{"its stream", expected["stream"].text, stream}};
  if (expected["body"])
    facts.push_back({"its body", expected["body"].text, std::string(event.body)});
  if (expected["kind"])
    facts.push_back({"its kind", expected["kind"].text, std::string(name_of(event.kind))});
  if (expected["time"])
    facts.push_back({"its time", format_timestamp(parse_timestamp(expected["time"].text).value()),
                     format_timestamp(event.time)});
  for (const Setting& attribute : expected["attributes"].items) {
    const auto value = event.attributes.find(attribute.key);
    if (!value) return "it has no attribute " + quote(attribute.key);
    facts.push_back({"its attribute " + quote(attribute.key), attribute.text, to_text(*value)});
  }
  for (const auto& [what, wanted, found] : facts) {
    if (wanted != found) return fmt::format("{} is {}, not {}", what, quote(found), quote(wanted));
  }
  std::vector<std::string> unwanted = expected["without"].texts();
  // A line that did not parse passes only where the test says so.
  if (!expected["attributes"][unparsed_attribute] && expected["without"].items.empty())
    unwanted.emplace_back(unparsed_attribute);
  for (const std::string& name : unwanted) {
    if (event.attributes.find(name)) return "it has the attribute " + quote(name);
  }
  return "";
}

/// Empty if it passes.
std::string failures_of(const Setting& test, const Outcomes& outcomes) {
  const std::vector<Setting>& expected = test["expect"].items;
  std::string report;
  for (size_t i = 0; i < std::max(expected.size(), outcomes.size()); ++i) {
    if (i >= outcomes.size()) {
      report += fmt::format("  event {} (line {}) is missing\n", i + 1, expected[i].line);
      continue;
    }
    const auto& [stream, event] = outcomes[i];
    const std::string wrong =
        i < expected.size() ? difference(expected[i], stream, event.view()) : "it is not expected";
    if (!wrong.empty())
      report +=
          fmt::format("  event {}: {}\n    {}\n", i + 1, wrong, json_of(stream, event.view()));
  }
  return report;
}

Result<int> run_tests(const Config& config) {
  const std::vector<Setting>& tests = config.effective["tests"].items;
  if (tests.empty())
    return fail(Code::invalid,
                "the config has no 'tests'; --pipe and --input show what becomes of a file");
  size_t passed = 0;
  for (const Setting& test : tests) {
    std::string text;
    for (const Setting& line : test["input"].items)
      text += line.text + (line.text.ends_with('\n') ? "" : "\n");
    const auto outcomes = run_pipe(config, test["pipe"].text, test["sender"].text, text);
    if (!outcomes) return fail(outcomes.error().within("tests." + test.key));
    const std::string failures = failures_of(test, *outcomes);
    passed += failures.empty() ? 1 : 0;
    WEIR_TRY(print(
        fmt::format("{} {}\n{}", failures.empty() ? "ok    " : "FAILED", test.key, failures)));
  }
  WEIR_TRY(print(fmt::format("{} of {} passed\n", passed, tests.size())));
  return passed == tests.size() ? exit_done : exit_failed;
}

Result<int> show(const Config& config, const TestFlags& flags) {
  WEIR_LET(text, read_file(flags.input == "-" ? "/dev/stdin" : flags.input, 256 * mib));
  WEIR_LET(outcomes, run_pipe(config, flags.pipe, flags.sender, text));
  for (const auto& [stream, event] : outcomes)
    WEIR_TRY(print(json_of(stream, event.view()) + '\n'));
  return exit_done;
}

}  // namespace

Result<int> run_test(const Flags& flags) {
  const auto config = load_or_explain(flags);
  if (!config) return exit_usage;
  const auto code = flags.test.input.empty() ? run_tests(*config) : show(*config, flags.test);
  if (!code) complain(code.error().message);
  return code.value_or(exit_usage);
}

}  // namespace weir::cli
