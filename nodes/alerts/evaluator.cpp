#include "nodes/alerts/evaluator.hpp"

#include "actors/apm/service.hpp"
#include "messages/logsql/values.hpp"
#include "messages/metrics/chunk.hpp"
#include "messages/model/control/placement.hpp"
#include "nodes/query/search/search_parameters.hpp"

namespace weir::alerts {

Budget Evaluator::budget_of(Duration time) const {
  return {parts_.searches.limits().max_bytes, time, [this] { return is_cancelled_.load(); }};
}

template <class Work>
Result<Reading> Evaluator::within_limits(Work work) const try {
  Budget budget = budget_of(parts_.searches.limits().timeout);
  budget.check();
  return work(budget);
} catch (const Fault& fault) {
  return fail(fault.code, fault.what());
}

JobOutcome Evaluator::run(const Job& job) const {
  if (job.own) return run_own(job);
  const RuleGroup& group = *job.group;
  const std::string out_of_reach = input_out_of_reach();
  const auto read = [&](const std::string& query, Timestamp time) {
    auto reading = within_limits([&](Budget& budget) {
      return group.is_logsql ? read_logs(group, query, time, budget)
                             : read_metrics(group, query, time, budget);
    });
    if (reading && reading->lacks.empty()) reading->lacks = out_of_reach;
    return reading;
  };
  const auto store = [&](const auto& series) { return record(group.tenant, series, {}); };
  EvaluationContext occasion = job.occasion;
  occasion.unrecorded = unrecorded(group.tenant, occasion.time);
  JobOutcome outcome{evaluate(group, job.state, occasion, {read, store})};
  note_recordings(group, outcome.state);
  return outcome;
}

/// Producers turn to another collector of their site, so only a whole site's absence hides events.
std::string Evaluator::input_out_of_reach() const {
  const auto topology = parts_.topology.get();
  const apm::SettingsPtr settings = parts_.apm.settings();
  for (const StreamName& stream : settings->sources) {
    const Home* home = find_home(topology->homes, stream.name);
    if (home != nullptr && !topology->is_up(home->primary))
      return fmt::format("{}, the primary of stream {}, is down", home->primary, stream.text());
    const placement::Nodes holders = placement::holders(*topology, stream);
    for (const Member* holder : holders) {
      const auto stands_in = [&](const Member* other) {
        return other->site == holder->site && other->is_up() &&
               (other->has_role("collector") || !holder->has_role("collector"));
      };
      if (std::ranges::none_of(holders, stands_in))
        return fmt::format("no collector of stream {} at site {} is up", stream.text(),
                           holder->site);
    }
  }
  return "";
}

std::set<std::string> Evaluator::unrecorded(const std::string& tenant, Timestamp time) const {
  const std::lock_guard lock(mutex_);
  std::erase_if(failing_until_, [&](const auto& one) { return one.second < time; });
  std::set<std::string> names;
  for (const auto& [metric, until] : failing_until_) {
    if (metric.first == tenant) names.insert(metric.second);
  }
  return names;
}

void Evaluator::note_recordings(const RuleGroup& group, const GroupState& state) const {
  const std::lock_guard lock(mutex_);
  for (const Rule& rule : group.rules) {
    if (rule.records) failing_until_.erase({group.tenant, rule.name});
  }
  for (const Rule& rule : group.rules) {
    if (rule.records && !state.rules.at(rule.id).error.empty())
      failing_until_[{group.tenant, rule.name}] = state.evaluated_at + 2 * group.interval + 1min;
  }
}

JobOutcome Evaluator::run_own(const Job& job) const {
  const std::vector<OwnMetrics::Page> pages = collect_pages();
  // The nodes that a stopping one cannot reach are not down.
  budget_of(forever).check();
  OwnMetrics::Scrape scrape = job.own->take(pages, job.occasion.time);
  const auto read = [&](const std::string& query, Timestamp /*time*/) -> Result<Reading> {
    Budget unlimited(UINT64_MAX, forever);
    return job.own->read(query, unlimited);
  };
  const auto store = [&](const auto& series) {
    std::ranges::copy(series, std::back_inserter(scrape.series));
    return Result<>();
  };
  JobOutcome outcome{evaluate(*job.group, job.state, job.occasion, {read, store})};
  if (!job.stores_own_metrics) return outcome;
  const Result<> stored = record(job.group->tenant, scrape.series, scrape.metadata);
  if (!stored && stored.error().code != Code::not_found)
    outcome.note = "cannot store Weir's own metrics: " + stored.error().message;
  return outcome;
}

std::vector<OwnMetrics::Page> Evaluator::collect_pages() const {
  const auto topology = parts_.topology.get();
  std::vector<std::string> nodes;
  for (const Member* node : topology->nodes()) {
    if (node->name != parts_.calls.self() &&
        (node->is_up() || node->state == MemberState::suspended))
      nodes.push_back(node->name);
  }
  nodes.push_back(parts_.calls.self());
  auto texts = parts_.analyzers.ask<std::string>(
      nodes, {parts_.own_page, parts_.analyzers.by(metrics_call)}, budget_of(longest_wait));
  if (!texts) throw Fault(texts.error());
  std::vector<OwnMetrics::Page> pages;
  for (size_t i = 0; i < nodes.size(); ++i) {
    Result<std::string>& text = (*texts)[i];
    if (text || is_too_old(nodes[i], text.error())) {
      pages.push_back({nodes[i], std::move(text).value_or("")});
    } else if (topology->find(nodes[i])->state != MemberState::maintenance) {
      pages.push_back({nodes[i], std::nullopt});
    }
  }
  return pages;
}

Result<Reading> Evaluator::read_metrics(const RuleGroup& group, const std::string& query,
                                        Timestamp time, Budget& budget) const {
  WEIR_LET(parsed, promql::Query::parse(query));
  if (parsed.type() == promql::Type::matrix || parsed.type() == promql::Type::string)
    return fail(Code::invalid, "it must give an instant vector or a scalar");
  WEIR_LET(found,
           parts_.queries.evaluate(group.tenant, parsed, {metrics::to_millis(time)}, budget));
  return Reading{std::move(found.answer.series),
                 found.is_from_all ? "" : join(found.answer.warnings, "; ")};
}

/// As vmalert does it: each figure of a row is a series, with its name in `stats_result`.
Result<Reading> Evaluator::read_logs(const RuleGroup& group, const std::string& query,
                                     Timestamp time, Budget& budget) const {
  logsql::Request request{.text = query, .now = time, .form = logsql::Request::Form::stats};
  WEIR_LET(written, logsql::Plan::compile(request));
  if (!apm::chooses_its_time(written.query())) {
    // No later turn looks at this time again, so logs that are on their way must arrive first.
    request.end = time - (group.query_offset == 0s ? std::min<Duration>(group.interval, 30s) : 0s);
    request.start = request.end - group.interval;
  }
  WEIR_LET(found, parts_.searches.search({group.tenant, apm::Signal::logs, request}, budget));
  const std::vector<std::string> figures = written.figures();
  Reading reading{.lacks = found.is_from_all ? "" : found.warning};
  for (const logsql::Row& row : found.rows) {
    std::vector<metrics::Label> labels;
    for (const auto& [name, value] : row) {
      if (!contains(figures, name)) labels.push_back({name, value});
    }
    const metrics::Labels common(std::move(labels));
    for (const auto& [name, value] : row) {
      if (!contains(figures, name)) continue;
      reading.series.push_back(
          {common.with("stats_result", name),
           {.floats = {{metrics::to_millis(time), logsql::number_of(value)}}}});
    }
  }
  return reading;
}

/// This node is the first of its copy.
std::map<uint32_t, std::vector<std::string>> Evaluator::recorders() const {
  const apm::SettingsPtr settings = parts_.apm.settings();
  const auto topology = parts_.topology.get();
  const Member* self = topology->find(parts_.calls.self());
  std::map<uint32_t, std::vector<std::string>> nodes;
  if (settings->runs_here) nodes[apm_copies::copy_of(self)].push_back(parts_.calls.self());
  for (const Member* node : topology->nodes()) {
    if (node != self && !node->draining && (settings->runs_on(*node) || node->apm_copies > 0))
      nodes[apm_copies::copy_of(node)].push_back(node->name);
  }
  return nodes;
}

Result<> Evaluator::record(const std::string& tenant, const std::vector<metrics::Series>& series,
                           const std::vector<metrics::Metadata>& metadata) const {
  Result<> outcome = fail(Code::not_found, "no node runs a pipe with an apm forwarder");
  const auto copies = recorders();
  if (copies.empty()) return outcome;
  const std::vector<metrics::StoredSeries> stored = map_each(series, metrics::stored);
  const auto send = parts_.analyzers.by(apm::record_call, tenant, stored, metadata);
  bool is_stored = false;
  for (const auto& [copy, nodes] : copies) {
    for (const std::string& node : nodes) {
      WEIR_LET(answers,
               parts_.analyzers.ask<void>({node}, {nullptr, send}, budget_of(longest_wait)));
      is_stored = is_stored || answers.front();
      if (answers.front()) break;
      if (const Error& error = answers.front().error(); error.code != Code::not_found)
        outcome = fail(error.within("analyzer " + node));
    }
  }
  return is_stored ? Result<>() : outcome;
}

}  // namespace weir::alerts
