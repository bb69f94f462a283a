#include "nodes/http/prometheus/routes.hpp"

#include <fmt/core.h>

#include "actors/io/http/http_client.hpp"
#include "messages/base/lookup.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/json/json.hpp"
#include "messages/codecs/text/url.hpp"
#include "nodes/http/prometheus/envelope.hpp"
#include "nodes/http/prometheus/parameters.hpp"
#include "nodes/query/metrics/answer_json.hpp"

namespace weir::http::prometheus {
namespace {

using What = apm::Select::What;

constexpr std::string_view values_route = "label/NAME/values";

struct Question {
  const apm::MetricsRunner& runner;
  std::string tenant;
  Parameters parameters;
  std::string label;  ///< Of `values_route`.
  metrics::Millis arrival = 0;
};

/// Of a question that was well put.
Response failure(const Error& error, const Budget& budget) {
  if (budget.left() <= Duration()) return refusal(503, "timeout", error.message);
  return error.code == Code::invalid ? refusal(422, "execution", error.message) : refusal(error);
}

template <class Item>
void cut_to(uint64_t limit, std::vector<Item>& items, std::vector<std::string>& warnings) {
  if (items.size() <= limit) return;
  items.resize(limit);
  // Clients look for these words.
  warnings.emplace_back("results truncated due to limit");
}

template <bool is_range>
Result<Response> answer_query(const Question& question, Budget& budget) {
  WEIR_LET(limit, limit_given(question.parameters));
  WEIR_LET(steps, steps_given(question.parameters, is_range, question.arrival));
  const auto query = apm::query_for(value_given(question.parameters, "query"), steps);
  if (!query) return fail(invalid_parameter("query", query.error().message));
  auto evaluated = question.runner.evaluate(question.tenant, *query, steps, budget);
  if (!evaluated) return failure(evaluated.error(), budget);
  promql::Answer& answer = evaluated->answer;
  cut_to(limit, answer.series, answer.warnings);
  const auto warnings = std::move(answer.warnings);
  const auto infos = std::move(answer.infos);
  std::string body(success_opening);
  apm::put_json_answer(body, std::move(answer), steps.start, budget);
  return finished(std::move(body), warnings, infos);
}

template <What what>
Result<Response> answer_list(const Question& question, Budget& budget) {
  if (what == What::label_values && (question.label.empty() || !is_utf8(question.label)))
    return fail(Code::invalid, quote(question.label) + " is not a label's name");
  WEIR_LET(limit, limit_given(question.parameters));
  WEIR_LET(start, time_given(question.parameters, "start", apm::Select().start));
  WEIR_LET(end, time_given(question.parameters, "end", apm::Select().end));
  WEIR_LET(selectors, selectors_given(question.parameters));
  if (selectors.empty() && what == What::series)
    return fail(invalid_parameter("match[]", "at least one must be given"));
  if (selectors.empty()) selectors.emplace_back();
  const auto select_of = [&](const std::vector<metrics::Matcher>& matchers) {
    return apm::Select{question.tenant, what, matchers, start, end, question.label};
  };
  auto found = question.runner.list(map_each(selectors, select_of), budget);
  if (!found) return failure(found.error(), budget);
  cut_to(limit, found->series, found->warnings);
  cut_to(limit, found->texts, found->warnings);
  std::string body = std::string(success_opening) + '[';
  for (const metrics::StoredSeries& series : found->series)
    apm::put_json_labels(next_item(body), series.labels);
  for (const std::string& text : found->texts) put_json_string(next_item(body), text);
  budget.take(body.size());
  return finished(std::move(body += ']'), found->warnings);
}

Result<Response> answer_metadata(const Question& question, Budget& budget) {
  const auto number_given = [&](std::string_view name) -> Result<int64_t> {
    const std::string text = value_given(question.parameters, name);
    if (const auto number = text.empty() ? -1 : parse_integer(text)) return *number;
    return fail(invalid_parameter(name, "expected a whole number"));
  };
  WEIR_LET(limit, number_given("limit"));
  WEIR_LET(limit_per_metric, number_given("limit_per_metric"));
  const std::string wanted = value_given(question.parameters, "metric");
  auto found = question.runner.list({{question.tenant, What::metadata}}, budget);
  if (!found) return failure(found.error(), budget);
  std::vector<std::vector<metrics::Metadata>> by_metric;
  for (metrics::Metadata& about : found->metadata) {
    if (!wanted.empty() && about.name != wanted) continue;
    if (by_metric.empty() || by_metric.back().front().name != about.name) by_metric.emplace_back();
    if (limit_per_metric <= 0 || std::ssize(by_metric.back()) < limit_per_metric)
      by_metric.back().push_back(std::move(about));
  }
  if (limit >= 0) cut_to(limit, by_metric, found->warnings);
  std::string body = std::string(success_opening) + '{';
  for (const std::vector<metrics::Metadata>& all : by_metric) {
    put_json_string(next_item(body), all.front().name);
    body += ":[";
    for (const metrics::Metadata& about : all) {
      put_json_string(next_item(body) += R"({"type":)", about.type);
      put_json_string(body += R"(,"help":)", about.help);
      put_json_string(body += R"(,"unit":)", about.unit);
      body += '}';
    }
    body += ']';
  }
  return finished(std::move(body += '}'), found->warnings);
}

using Answerer = Result<Response> (*)(const Question&, Budget&);

const std::map<std::string, Answerer> answerers{
    {"query", answer_query<false>},
    {"query_range", answer_query<true>},
    {"series", answer_list<What::series>},
    {"labels", answer_list<What::label_names>},
    {std::string(values_route), answer_list<What::label_values>},
    {"metadata", answer_metadata},
};

const std::map<std::string, std::string_view> constant_answers{
    // Weir keeps none. A dashboard that asks for them must still be drawn.
    {"query_exemplars", "[]"},
    // Clients choose by the version what they may ask, so it is that of the API.
    {"status/buildinfo", R"({"version":"3.16.0","revision":"weir-)" WEIR_VERSION
                         R"(","branch":"","buildUser":"","buildDate":"","goVersion":""})"},
};

/// The NAME of `values_route`.
std::optional<std::string> label_in(std::string_view path) {
  if (take_until(path, '/') != "label") return std::nullopt;
  const std::string_view name = take_until(path, '/');
  return path == "values" ? std::optional(unescaped_label(url_decoded(name))) : std::nullopt;
}

}  // namespace

void serve_metrics(const ApiCall& call, Reply<Response> done) {
  if (constant_answers.contains(call.path))
    return done(finished(std::string(success_opening).append(constant_answers.at(call.path))));
  const std::optional<std::string> label = label_in(call.path);
  const auto answerer = answerers.find(label ? std::string(values_route) : call.path);
  if (answerer == answerers.end()) {
    std::vector<std::string> routes = keys_of(answerers);
    routes.insert(routes.end(), {"alerts", "rules", "status/buildinfo"});
    return done(refusal(no_such("route", call.path, routes)));
  }
  const auto tenant = call.chosen_tenant();
  const auto timeout = duration_given(call.parameters, "timeout");
  if (!tenant || !timeout) return done(refusal(tenant ? timeout.error() : tenant.error()));
  apm::MetricsRunner& runner = call.routes.metric_queries;
  Question question{runner, *tenant, call.parameters, label.value_or(""),
                    metrics::to_millis(runner.now())};
  runner.run({call.request.wanted, *timeout > 0 ? *timeout * 1ms : forever},
             responding<Response>(
                 std::move(done), [](Response response) { return response; }, refusal),
             [answer = answerer->second,
              question = std::move(question)](Budget& budget) -> Result<Response> {
               try {
                 return answer(question, budget);
               } catch (const Fault& fault) {
                 return failure({fault.code, fault.what()}, budget);
               }
             });
}

}  // namespace weir::http::prometheus
