#include "nodes/query/search/logs_command.hpp"

#include <fmt/core.h>

#include "messages/base/text.hpp"
#include "messages/logsql/query.hpp"
#include "nodes/query/search/row_text.hpp"
#include "nodes/query/search/search_parameters.hpp"

namespace weir::apm {
namespace {

using Form = logsql::Request::Form;

constexpr uint64_t most_logs = 1'000'000;

struct LogsQuestion {
  Search search;
  bool follows = false;
  std::optional<TailPlace> place;  ///< None for a follow's first call.
};

Result<LogsQuestion> question_of(const Request& request, Timestamp now) {
  LogsQuestion question{{request.tenant}};
  Parameters others;
  for (const auto& [name, value] : request.parameters) {
    if (name != "after") {
      others.emplace_back(name, value);
      continue;
    }
    question.follows = true;
    if (value.empty()) continue;
    const auto place = TailPlace::parse(value);
    if (!place) return fail(place.error().within(name));
    question.place = *place;
  }
  WEIR_LET(asked, search_request_of(others, now, most_logs));
  question.search.request = std::move(asked);
  return question;
}

/// Counts and chosen fields read better in columns.
bool reads_as_table(const logsql::Query& query, const logsql::Rows& rows) {
  const auto counts = [](const logsql::Pipe& pipe) {
    return std::holds_alternative<logsql::Stats>(pipe);
  };
  const auto is_log = [](const logsql::Row& row) {
    return !logsql::value_of(row, logsql::message_field).empty() ||
           (!logsql::value_of(row, logsql::time_field).empty() &&
            !logsql::value_of(row, logsql::stream_field).empty());
  };
  return std::ranges::any_of(query.pipes, counts) || std::ranges::none_of(rows, is_log);
}

/// Tries, for a moment each, the two usual causes of an empty answer.
std::string why_nothing_matches(const SearchRunner& searches, Search search) {
  const auto newest = [&](const logsql::Request& request) -> std::optional<logsql::Row> {
    try {
      Budget moment(searches.limits().max_bytes, 1s);
      auto found = searches.search({search.tenant, search.signal, request}, moment);
      return found && !found->rows.empty() ? std::optional(found->rows.front()) : std::nullopt;
    } catch (const Fault&) {
      return std::nullopt;
    }
  };
  search.request.limit = 1;
  std::string nothing = "nothing matches in that time";
  if (search.request.form != Form::tail) return nothing;
  logsql::Request earlier = search.request;
  earlier.start = Timestamp::min();
  if (const auto row = newest(earlier))
    return nothing + "; an older log does, which --since " +
           printable(logsql::value_of(*row, logsql::time_field)) + " shows";
  std::string_view text = trim(search.request.text);
  if (text.size() > 2 && text.starts_with('"') && text.ends_with('"'))
    text = text.substr(1, text.size() - 2);
  logsql::Request anywhere = search.request;
  anywhere.text = "*:~" + logsql::quoted("(?i)" + regex_for(text));
  if (!newest(anywhere)) return nothing;
  return nothing + "; this finds it in any field and letter case, also within a word: " +
         printable(anywhere.text);
}

Result<Answer> answer_logs(const SearchRunner& searches, const Request& asked, Budget& budget) {
  WEIR_LET(question, question_of(asked, searches.now()));
  logsql::Request& request = question.search.request;
  WEIR_LET(written, logsql::Plan::compile({request.text, request.now}));
  const logsql::Query& query = written.query();
  // A query that sorts or counts has an order of its own.
  const bool is_by_time = question.follows || std::ranges::none_of(query.pipes, logsql::gathers);
  if (is_by_time) request.form = Form::tail;
  const uint64_t limit = question.place ? UINT64_MAX : request.limit;
  // One more shows whether the list is cut. Once it follows, nothing is left out.
  request.limit = question.place ? 0 : limit + 1;
  TailPlace place = question.place.value_or(TailPlace{request.start});
  if (question.follows) request.start = Timestamp::min();
  WEIR_LET(found, question.follows ? searches.follow(question.search, place, budget)
                                   : searches.search(question.search, budget));
  std::vector<std::string> notes;
  if (!found.warning.empty()) notes.push_back(found.warning);
  if (found.rows.size() > limit) {
    if (is_by_time)
      found.rows.erase(found.rows.begin(), found.rows.end() - static_cast<int64_t>(limit));
    found.rows.resize(limit);
    if (!question.follows)
      notes.push_back(fmt::format("only the {} {} are shown; a higher --limit shows more",
                                  is_by_time ? "newest" : "first", limit));
  }
  if (found.rows.empty() && !question.follows && !asked.json)
    notes.push_back(why_nothing_matches(searches, question.search));
  if (!question.place) place.since = std::max(place.since, request.now);
  std::string text = asked.json ? json_lines_of(std::move(found.rows))
                     : !question.follows && reads_as_table(query, found.rows)
                         ? table_of(found.rows, budget)
                         : log_lines_of(std::move(found.rows));
  if (text.size() > most_answer_bytes)
    return fail(Code::invalid, "the answer would be over {}; give a lower limit",
                format_size(most_answer_bytes));
  return Answer{std::move(text), join(notes, "; "), question.follows ? place.token() : ""};
}

}  // namespace

void ask_logs(SearchRunner& searches, Request request, const Patience& patience,
              Reply<Answer> done) {
  searches.run(patience, std::move(done),
               std::bind_front(answer_logs, std::cref(searches), std::move(request)));
}

}  // namespace weir::apm
