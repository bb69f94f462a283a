#include "config/rules.hpp"

#include <glob.h>

#include <set>
#include <span>

#include "config/client_options.hpp"
#include "config/reader.hpp"
#include "messages/base/crypto.hpp"
#include "messages/base/file.hpp"
#include "messages/logsql/plan.hpp"
#include "messages/model/stream.hpp"
#include "messages/promql/promql.hpp"
#include "messages/templates/template.hpp"

namespace weir::alerts {
namespace {

constexpr std::string_view own_rules =
#include <own_rules.inc>
    ;

constexpr Duration shortest_interval = 100ms;

Result<Duration> rule_duration(std::string_view text) {
  WEIR_LET(millis, promql::parse_duration(text));
  if (millis > forever / 1ms) return fail(Code::invalid, quote(text) + " is over 100 years");
  return millis * 1ms;
}

Duration span_of(const Setting& given) {
  return given ? rule_duration(given.text).value() : Duration();
}

Option span_option(std::string name, std::string summary) {
  return text_option(std::move(name), std::move(summary), {}, check_by<rule_duration>);
}

Option groups_option() {
  const std::vector<Option> rule{
      text_option("alert", "The alert's name."),
      text_option("record", "Or the metric that the query's result is stored as."),
      text_option("expr", "The query.", mandatory),
      span_option("for", "How long an alert is pending before it fires."),
      span_option("keep_firing_for", "How long it fires on once the query no longer finds it."),
      text_option("labels", "Added to each alert or series. An alert's are templates.").map(),
      text_option("annotations", "Templates.").map(),
  };
  const std::vector<Option> group{
      text_option("name", "", mandatory),
      choice_option("type", "`vlogs` for queries in LogsQL.", "prometheus",
                    {"prometheus", "vlogs"}),
      name_option("tenant", "Whose data its rules read and write.", std::string(default_tenant)),
      span_option("interval", "In place of `alerts.interval`."),
      span_option("query_offset", "How far in the past its queries look, for data that is late."),
      count_option("limit", "A rule with more alerts or series fails; 0 for no limit.", "0"),
      text_option("labels", "For each of its rules.").map(),
      section_option("rules", "[]", rule).list(),
  };
  return section_option("groups", "[]", group).list();
}

Result<> check_query(const std::string& text, bool is_logsql) {
  if (is_logsql) {
    WEIR_TRY(logsql::Plan::compile({.text = text, .form = logsql::Request::Form::stats}));
    return {};
  }
  WEIR_LET(query, promql::Query::parse(text));
  if (query.type() == promql::Type::vector || query.type() == promql::Type::scalar) return {};
  return fail(Code::invalid, "it must give an instant vector or a scalar");
}

void read_texts(const Setting& given, const Rule& rule, Texts& texts, Problems& problems) {
  for (const Setting& item : given.items) {
    texts[item.key] = item.text;
    if (item.key.empty() || (given.key == "labels" && item.key == metrics::name_label))
      problems.add(item.line, "{}: {} cannot be a name in '{}'", rule.name, quote(item.key),
                   given.key);
    if (rule.records) continue;
    if (const auto parsed = templates::Template::parse(item.text); !parsed)
      problems.add(item.line, "{}: {}.{}: {}", rule.name, given.key, item.key,
                   parsed.error().message);
  }
}

Rule rule_of(const Setting& given, const Setting& group, Problems& problems) {
  const Setting& record = given["record"];
  Rule rule{.name = (record ? record : given["alert"]).text,
            .records = static_cast<bool>(record),
            .query = std::string(trim(given["expr"].text)),
            .pending_for = span_of(given["for"]),
            .keep_firing_for = span_of(given["keep_firing_for"])};
  if (rule.name.empty() || (record && given["alert"])) {
    problems.add(given.line, "a rule needs a name, under either 'alert' or 'record'");
    return rule;
  }
  if (record.text.find_first_of("{}") != std::string::npos)
    problems.add(record.line, "{} cannot name a metric; the query goes in 'expr'",
                 quote(rule.name));
  if (record &&
      (rule.pending_for + rule.keep_firing_for > 0s || !given["annotations"].items.empty()))
    problems.add(given.line, "{}: only an alert has 'for', 'keep_firing_for' or 'annotations'",
                 rule.name);
  if (const auto sound = check_query(rule.query, group.type() == "vlogs"); !sound)
    problems.add(given["expr"].line, "{}: expr: {}", rule.name, sound.error().message);
  read_texts(group["labels"], rule, rule.labels, problems);
  read_texts(given["labels"], rule, rule.labels, problems);
  read_texts(given["annotations"], rule, rule.annotations, problems);
  std::string identity = rule.name + (record ? "\nrecord" : "\nalert");
  for (const auto& [name, value] : rule.labels) identity += fmt::format("\n{}={}", name, value);
  rule.id = short_hash(identity);
  return rule;
}

/// Numbers those that would have the name of an earlier one.
template <class Item>
void tell_apart(std::vector<Item>& items, std::string Item::*name) {
  std::map<std::string, size_t> uses;
  for (Item& item : items) {
    if (const size_t earlier = uses[item.*name]++; earlier > 0)
      item.*name += fmt::format("#{}", earlier);
  }
}

Result<std::vector<RuleGroup>> groups_of(const Setting& list, const std::string& file,
                                         Duration usual_interval, Problems& problems) {
  WEIR_TRY(problems.result());
  std::vector<RuleGroup> groups;
  std::set<std::string> keys;
  for (const Setting& given : list.items) {
    RuleGroup& group = groups.emplace_back(RuleGroup{.name = given["name"].text,
                                                     .file = file,
                                                     .tenant = given["tenant"].text,
                                                     .is_logsql = given.type() == "vlogs",
                                                     .interval = span_of(given["interval"]),
                                                     .query_offset = span_of(given["query_offset"]),
                                                     .limit = given["limit"].number});
    group.key = join({group.tenant, file.substr(file.rfind('/') + 1), group.name}, "/");
    if (group.interval == 0s) group.interval = usual_interval;
    if (group.interval < shortest_interval)
      problems.add(given["interval"].line, "the least interval is {}",
                   format_duration(shortest_interval));
    if (group.name.empty()) problems.add(given.line, "a group needs a name");
    if (!keys.insert(group.key).second)
      problems.add(given.line, "there is already a group {}", quote(group.name));
    for (const Setting& rule : given["rules"].items)
      group.rules.push_back(rule_of(rule, given, problems));
    tell_apart(group.rules, &Rule::id);
  }
  WEIR_TRY(problems.result());
  return groups;
}

std::vector<std::string> paths_fitting(const std::string& pattern) {
  glob_t found{};
  ::glob(pattern.c_str(), 0, nullptr, &found);
  const std::span paths(found.gl_pathv, found.gl_pathc);
  std::vector<std::string> all(paths.begin(), paths.end());
  ::globfree(&found);
  return all;
}

RuleGroup own_group(const Setting& own) {
  RuleGroup group =
      parse_rules(own_rules, "(built in)", own["interval"].duration()).value().front();
  group.is_own = true;
  if (!own["rules"].flag()) group.rules.clear();
  return group;
}

}  // namespace

std::vector<Option> options() {
  const auto on_option = [](std::string name, std::string summary) {
    return choice_option(std::move(name), std::move(summary), "true", {"true", "false"});
  };
  return {
      text_option("rule_files", "Paths or globs of rule files, on each node's own disk.", "[]")
          .list(),
      groups_option(),
      duration_option("interval", "Between two evaluations of a group.", "1m",
                      {shortest_interval, 24h}),
      section_option(
          "alertmanagers", "[]",
          {text_option("url", "Alone, it can stand for the entry.", mandatory, check_http_url),
           headers_option(), timeout_option("10s"), client_tls_option()})
          .list(),
      text_option("external_url",
                  "Of the console, for links; else that of the node that evaluates.", {},
                  check_http_url),
      text_option("external_labels", "Added to the alerts that are sent, unless they have them.")
          .map(),
      section_option("own", "{}",
                     {on_option("metrics", "Stores each node's /metrics, if there is an analyzer."),
                      on_option("rules", "Evaluates Weir's own rules."),
                      duration_option("interval", "Of both.", "15s", {shortest_interval, 5min})}),
  };
}

Result<std::vector<RuleGroup>> parse_rules(std::string_view yaml, const std::string& file,
                                           Duration usual_interval) {
  Problems problems(file);
  const Setting root =
      read_settings(yaml, section_option("", {}, {groups_option()}), {}, {}, problems);
  return groups_of(root["groups"], file, usual_interval, problems);
}

Result<Rules> load_rules(const Setting& section, const std::string& file, bool is_shared) {
  Rules rules;
  std::vector<std::string> errors;
  const auto take = [&](const Result<std::vector<RuleGroup>>& groups) {
    if (!groups) return errors.push_back(groups.error().message);
    rules.groups.insert(rules.groups.end(), groups->begin(), groups->end());
  };
  const Duration interval = section["interval"].duration();
  Problems problems(file);
  std::vector<std::string> paths;
  for (const Setting& pattern : section["rule_files"].items) {
    const std::vector<std::string> found = paths_fitting(pattern.text);
    std::ranges::copy_if(found, std::back_inserter(paths),
                         [&](const std::string& path) { return !contains(paths, path); });
    if (!found.empty()) continue;
    rules.unmatched.push_back(pattern.text);
    if (!is_shared && pattern.text.find_first_of("*?[") == std::string::npos)
      problems.add(pattern.line, "alerts.rule_files: there is no file {}", quote(pattern.text));
  }
  for (const Setting& alertmanager : section["alertmanagers"].items) {
    if (const auto sound = check_client(alertmanager); !sound)
      problems.add(alertmanager.line, "alerts.alertmanagers: {}", sound.error().message);
  }
  take(groups_of(section["groups"], "(config)", interval, problems));
  for (const std::string& path : paths) {
    take(read_file(path, 16 * mib).and_then([&](const std::string& yaml) {
      return parse_rules(yaml, path, interval);
    }));
  }
  if (!errors.empty()) return fail(Code::invalid, join(errors, "\n"));
  const Setting& own = section["own"];
  if (own["metrics"].flag() || own["rules"].flag()) rules.groups.push_back(own_group(own));
  tell_apart(rules.groups, &RuleGroup::key);
  return rules;
}

}  // namespace weir::alerts
