#include <fmt/core.h>
#include <unistd.h>

#include <thread>

#include "config/apm_settings.hpp"
#include "messages/base/text.hpp"
#include "nodes/cli/admin_session.hpp"
#include "nodes/cli/commands.hpp"
#include "nodes/cli/terminal.hpp"
#include "nodes/query/apm/query_runner.hpp"

namespace weir::cli {
namespace {

constexpr Duration follow_interval = 250ms;
/// After these, a node is taken to be gone.
constexpr Duration report_timeout = 2 * AdminSession::command_timeout;
constexpr Duration search_timeout = longest_search + AdminSession::command_timeout;

/// The query's line and a caret under the fault, if the message starts with its place.
std::string pointer_into(std::string_view query, std::string_view message) {
  const auto number_after = [&](std::string_view word, char end) -> uint64_t {
    if (!message.starts_with(word)) return 0;
    message.remove_prefix(word.size());
    return parse_count(take_until(message, end)).value_or(0);
  };
  // PromQL's are like "1:17: ".
  const bool is_in_words = message.starts_with("line ");
  const uint64_t line = is_in_words ? number_after("line ", ',') : number_after("", ':');
  const uint64_t column = number_after(is_in_words ? " column " : "", ':');
  std::vector<std::string> lines = split(query, '\n');
  if (line == 0 || column == 0 || line > lines.size()) return "";
  std::string& text = lines[line - 1];
  std::ranges::replace(text, '\t', ' ');
  const std::string before = printable(cropped(text, column - 1));
  const auto width = std::ranges::count_if(
      before, [](char c) { return (static_cast<uint8_t>(c) & 0xC0U) != 0x80; });
  return fmt::format("\n  {}\n  {}^", printable(text), std::string(width, ' '));
}

Result<apm::Answer> ask_node(AdminSession& session, const std::string& report,
                             const apm::Parameters& parameters, bool json, Duration timeout) {
  auto request = session.connection().node().apmRequest();
  request.setReport(report);
  request.setJson(json);
  wire::fill(request.initParameters(wire::size_of(parameters)), parameters,
             [](auto out, const auto& one) {
               out.setName(one.first);
               out.setValue(one.second);
             });
  const auto query = std::ranges::find(parameters, "query", &apm::Parameters::value_type::first);
  auto response = session.connection().call(request, timeout);
  if (response)
    return apm::Answer{std::string(wire::view(response->getAnswer())), response->getWarning(),
                       response->getNext()};
  if (query != parameters.end())
    response.error().message += pointer_into(query->second, response.error().message);
  return fail(response.error());
}

Result<int> print_report(const Flags& flags, const std::string& report, Duration timeout) {
  WEIR_LET(connection, connection_of(flags));
  AdminSession session(connection);
  WEIR_TRY(session.dial());
  WEIR_LET(answer, ask_node(session, report, flags.parameters, flags.json, timeout));
  WEIR_TRY(print(answer.text));
  if (!answer.warning.empty()) complain(answer.warning);
  return exit_done;
}

/// Until Ctrl-C ends the process. The place is the client's, so it outlasts any node.
Result<int> follow_logs(const Flags& flags) {
  WEIR_LET(connection, connection_of(flags));
  AdminSession session(connection);
  WEIR_TRY(session.dial());
  apm::Parameters parameters = flags.parameters;
  std::string& place = parameters.emplace_back("after", "").second;
  std::string said;
  for (Result<> dialled;; std::this_thread::sleep_for(follow_interval)) {
    const auto answer = dialled.and_then([&] {
      return ask_node(session, "search", parameters, flags.json,
                      place.empty() ? search_timeout : report_timeout);
    });
    if (!answer && (place.empty() || !client::is_retryable(answer.error())))
      return fail(answer.error());
    const std::string warning = answer ? answer->warning : answer.error().message + "; retrying";
    if (warning != std::exchange(said, warning))
      complain(warning.empty() ? "nothing is missing from now on" : warning);
    if (answer) {
      WEIR_TRY(print(answer->text));
      place = answer->next;
    } else {
      dialled = session.dial();
    }
  }
}

}  // namespace

Result<int> run_apm(const Flags& flags) {
  return print_report(flags, flags.command, report_timeout);
}
Result<int> run_traces(const Flags& flags) { return print_report(flags, "traces", search_timeout); }

Result<int> run_metrics(const Flags& flags) {
  Flags drawn = flags;
  drawn.parameters.emplace_back("columns", std::to_string(size_of_terminal(STDOUT_FILENO).columns));
  if (is_terminal(STDOUT_FILENO) && process_variable("NO_COLOR").value_or("").empty())
    drawn.parameters.emplace_back("colours", "");
  return print_report(drawn, "metrics", search_timeout);
}

Result<int> run_logs(const Flags& flags) {
  return flags.follow ? follow_logs(flags) : print_report(flags, "search", search_timeout);
}

}  // namespace weir::cli
