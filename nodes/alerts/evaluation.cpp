#include "nodes/alerts/evaluation.hpp"

#include "actors/io/http/http_client.hpp"
#include "messages/codecs/text/url.hpp"
#include "messages/model/metric.hpp"
#include "messages/templates/template.hpp"

namespace weir::alerts {
namespace {

using metrics::Labels;
using metrics::Series;

/// Of one rule.
constexpr uint64_t most_alert_bytes = 16 * mib;

templates::Sample sample_of(const Series& series) {
  const auto& floats = series.samples.floats;
  return {series.labels, floats.empty() ? 0 : floats.front().value};
}

std::string link_of(const RuleGroup& group, const Rule& rule, const Origin& origin) {
  return fmt::format("{}/#/{}?q={}{}", origin.url, group.is_logsql ? "logs" : "metrics",
                     url_encoded(rule.query),
                     group.tenant == default_tenant ? "" : "&tenant=" + group.tenant);
}

bool mentions(std::string_view query, std::string_view metric) {
  const auto is_in_name = [&](size_t at) {
    return at < query.size() && (std::isalnum(static_cast<unsigned char>(query[at])) != 0 ||
                                 query[at] == '_' || query[at] == ':');
  };
  for (size_t at = query.find(metric); at != std::string::npos; at = query.find(metric, at + 1)) {
    if (!is_in_name(at - 1) && !is_in_name(at + metric.size())) return true;
  }
  return false;
}

template <class Item>
Result<> check_distinct(std::vector<Item>& items) {
  std::ranges::sort(items, {}, &Item::labels);
  const auto twin = std::ranges::adjacent_find(items, {}, &Item::labels);
  if (twin == items.end()) return {};
  return fail(Code::invalid, "with the rule's labels, two series are both {}", twin->labels.text());
}

/// A rule's labels or its annotations.
class Templates {
 public:
  explicit Templates(const Texts& texts) {
    for (const auto& [name, text] : texts)
      all_.emplace_back(name, templates::Template::parse(text).value());
  }

  /// One that fails gives its error, since the alert matters more than its words.
  [[nodiscard]] Texts expand(const templates::Scope& scope) const {
    Texts texts;
    for (const auto& [name, one] : all_) {
      auto text = one.expand(scope);
      texts[name] = text ? std::move(*text)
                         : fmt::format("<error expanding template: {}>", text.error().message);
    }
    return texts;
  }

 private:
  std::vector<std::pair<std::string, templates::Template>> all_;
};

Labels relabelled(const Labels& labels, const Texts& added, std::vector<metrics::Label> last) {
  std::vector<metrics::Label> all = labels.list();
  for (const auto& [name, value] : added) all.push_back({name, value});
  all.insert(all.end(), last.begin(), last.end());
  return Labels(std::move(all));
}

class Evaluation {
 public:
  Evaluation(const RuleGroup& group, const EvaluationContext& occasion, const Backend& backend)
      : group_(group), occasion_(occasion), backend_(backend) {}

  void run(const Rule& rule, RuleState& state) {
    const Instant start = Instant::clock::now();
    const Result<Reading> reading = read(rule);
    const Result<> outcome =
        rule.records ? record(rule, reading, state) : alert(rule, reading, state);
    state.is_partial = reading && !reading->lacks.empty();
    state.error =
        state.is_partial
            ? fmt::format("it sees only a part of the mesh, and so {}: {}",
                          rule.records ? "records nothing" : "resolves nothing", reading->lacks)
        : outcome ? ""
                  : outcome.error().message;
    if (rule.records)
      state.error.empty() ? void(unrecorded_.erase(rule.name))
                          : void(unrecorded_.insert(rule.name));
    state.link = link_of(group_, rule, occasion_.origin);
    state.evaluated_at = occasion_.time;
    state.took = Instant::clock::now() - start;
  }

  void end(RuleState& state) const {
    std::vector<Labels> before = map_each(series_of(state.alerts), &Series::labels);
    if (const auto recorded = std::exchange(state.recorded, nullptr)) before = *recorded;
    state.alerts.step({}, {}, {}, occasion_.time);
    // Without the markers, the series end with the queries' lookback.
    std::ignore = store({}, before);
  }

 private:
  [[nodiscard]] Result<Reading> read(const Rule& rule) const {
    WEIR_LET(reading, backend_.read(rule.query, query_time_));
    for (const std::string& metric : unrecorded_) {
      if (reading.lacks.empty() && metric != rule.name && mentions(rule.query, metric))
        reading.lacks = fmt::format("the rule that records {} has failed", quote(metric));
    }
    const uint64_t own_limit = group_.limit == 0 ? UINT64_MAX : group_.limit;
    const uint64_t limit = rule.records ? own_limit : std::min(own_limit, Alerts::most);
    if (reading.series.size() <= limit) return std::move(reading);
    return fail(Code::invalid, "it finds {} series, and the limit is {}", reading.series.size(),
                limit);
  }

  Result<> record(const Rule& rule, const Result<Reading>& reading, RuleState& state) const {
    if (!reading) return fail(reading.error());
    if (!reading->lacks.empty()) return {};
    std::vector<Series> all = reading->series;
    for (Series& series : all)
      series.labels =
          relabelled(series.labels.with(metrics::name_label, rule.name), rule.labels, {});
    WEIR_TRY(check_distinct(all));
    WEIR_LET(stored,
             store(std::move(all), state.recorded ? *state.recorded : std::vector<Labels>()));
    state.recorded = std::make_shared<const std::vector<Labels>>(std::move(stored));
    return {};
  }

  Result<> alert(const Rule& rule, const Result<Reading>& reading, RuleState& state) {
    const std::vector<Labels> before = map_each(series_of(state.alerts), &Series::labels);
    if (occasion_.time - state.evaluated_at > longest_outage + group_.interval)
      state.alerts.forget_pending();
    auto found = reading.and_then([&](const Reading& read) { return alerts_in(read, rule); });
    const bool is_blind = !found || !reading->lacks.empty() || occasion_.resolves_nothing;
    state.alerts.step(rule, found ? std::move(*found) : std::vector<Alert>(),
                      is_blind ? [](const Labels&) { return true; } : reading->may_hide,
                      occasion_.time);
    const auto stored = store(series_of(state.alerts), before);
    if (!found) return fail(found.error());
    return stored ? Result<>() : fail(stored.error());
  }

  Result<std::vector<Alert>> alerts_in(const Reading& reading, const Rule& rule) {
    std::vector<Alert> found;
    if (reading.series.empty()) return found;
    const Templates labels(rule.labels);
    const Templates annotations(rule.annotations);
    templates::Scope scope{{},
                           occasion_.origin.labels,
                           occasion_.origin.url,
                           occasion_.time,
                           std::bind_front(&Evaluation::query_for_template, this)};
    uint64_t bytes = 0;
    for (const Series& series : reading.series) {
      scope.alert = sample_of(series);
      const Alert& made = found.emplace_back(
          Alert{relabelled(series.labels, labels.expand(scope),
                           {{metrics::name_label, ""}, {"alertname", rule.name}}),
                annotations.expand(scope), metric::number_text(scope.alert.value)});
      bytes += made.labels.encoded().size();
      for (const auto& [name, text] : made.annotations) bytes += name.size() + text.size();
      if (bytes > most_alert_bytes)
        return fail(Code::invalid, "its alerts take over {}", format_size(most_alert_bytes));
    }
    WEIR_TRY(check_distinct(found));
    return found;
  }

  Result<templates::Samples> query_for_template(const std::string& text) {
    constexpr size_t most_remembered = 16;
    if (const auto known = answers_.find(text); known != answers_.end()) return known->second;
    if (answers_.size() == most_remembered) answers_.clear();
    return answers_[text] = backend_.read(text, occasion_.time)
                                .and_then([](const Reading& reading) -> Result<templates::Samples> {
                                  if (!reading.lacks.empty())
                                    return fail(Code::unavailable, reading.lacks);
                                  return std::make_shared<const std::vector<templates::Sample>>(
                                      map_each(reading.series, sample_of));
                                });
  }

  [[nodiscard]] std::vector<Series> series_of(const Alerts& alerts) const {
    std::vector<Series> all;
    const auto add = [&](const Labels& labels, const char* name, double value) {
      all.push_back({labels.with(metrics::name_label, name),
                     {.floats = {{metrics::to_millis(query_time_), value}}}});
    };
    for (const Alert& one : alerts.all()) {
      if (!one.is_active()) continue;
      add(one.labels.with("alertstate", one.state()), "ALERTS", 1);
      add(one.labels, "ALERTS_FOR_STATE",
          static_cast<double>(one.active_at.time_since_epoch() / 1s));
    }
    return all;
  }

  [[nodiscard]] Result<std::vector<Labels>> store(std::vector<Series> series,
                                                  const std::vector<Labels>& before) const {
    std::vector<Labels> present = mark_stale(series, before, metrics::to_millis(query_time_));
    const Result<> stored = series.empty() ? Result<>() : backend_.record(series);
    if (!stored) return fail(stored.error().within("cannot store its samples"));
    return present;
  }

  const RuleGroup& group_;
  const EvaluationContext& occasion_;
  const Backend& backend_;
  Timestamp query_time_ = occasion_.time - group_.query_offset;
  std::set<std::string> unrecorded_ = occasion_.unrecorded;
  std::map<std::string, Result<templates::Samples>> answers_;  ///< Of the templates' queries.
};

}  // namespace

std::vector<Labels> mark_stale(std::vector<Series>& series, const std::vector<Labels>& before,
                               metrics::Millis time) {
  std::ranges::sort(series, {}, &Series::labels);
  std::vector<Labels> present = map_each(series, &Series::labels);
  for (const Labels& labels : before) {
    if (!std::ranges::binary_search(present, labels))
      series.push_back({labels, {.floats = {{time, metrics::stale_marker}}}});
  }
  return present;
}

GroupState evaluate(const RuleGroup& group, GroupState state, const EvaluationContext& occasion,
                    const Backend& backend) {
  const Instant start = Instant::clock::now();
  Evaluation evaluation(group, occasion, backend);
  std::set<std::string> ids;
  for (const Rule& rule : group.rules) {
    evaluation.run(rule, state.rules[rule.id]);
    ids.insert(rule.id);
  }
  // Last, since of two samples with one time the first counts, and a new rule may go on with a
  // series.
  for (auto& [id, rule] : state.rules) {
    if (!ids.contains(id)) evaluation.end(rule);
  }
  std::erase_if(state.rules, [&](const auto& rule) {
    return !ids.contains(rule.first) && rule.second.alerts.all().empty();
  });
  state.evaluated_at = occasion.time;
  state.took = Instant::clock::now() - start;
  return state;
}

}  // namespace weir::alerts
