#include "actors/plugins/fetchers/scraping/scrape_target.hpp"

#include "actors/io/http/http_client.hpp"
#include "messages/base/text.hpp"
#include "messages/base/units.hpp"
#include "messages/codecs/text/url.hpp"
#include "messages/model/metric.hpp"

namespace weir {
namespace {

using prometheus::label_of;
using prometheus::LabelList;

constexpr std::string_view parameter_prefix = "__param_";
constexpr size_t most_target_problems = 10;
/// Each target has a copy of its group's labels.
constexpr size_t most_target_bytes = 64 * mib;

std::string_view path_of(const ScrapeJob& job) {
  return std::string_view(job.path).substr(0, job.path.find('?'));
}

std::string from_query(std::string_view text) { return url_decoded(text, true); }

/// Still encoded.
std::vector<std::string> parameters_of(const ScrapeJob& job) {
  const size_t mark = job.path.find('?');
  return mark == std::string::npos ? std::vector<std::string>()
                                   : split(job.path.substr(mark + 1), '&');
}

/// As Prometheus writes it, for rules that read it.
std::string duration_label(Duration span) {
  std::string text;
  for (const auto& [unit, name] : std::initializer_list<std::pair<Duration, const char*>>{
           {24h, "d"}, {1h, "h"}, {1min, "m"}, {1s, "s"}, {1ms, "ms"}}) {
    if (span >= unit) text += std::to_string(span / unit) + name;
    span %= unit;
  }
  return text;
}

LabelList defaults_of(const ScrapeJob& job) {
  LabelList labels{{"job", job.name},
                   {"__scheme__", job.scheme},
                   {"__metrics_path__", std::string(path_of(job))},
                   {"__scrape_interval__", duration_label(job.interval)},
                   {"__scrape_timeout__", duration_label(job.timeout)}};
  for (std::string_view parameter : parameters_of(job)) {
    const std::string name = std::string(parameter_prefix) + from_query(take_until(parameter, '='));
    if (label_of(labels, name).empty()) prometheus::set_label(labels, name, from_query(parameter));
  }
  return labels;
}

/// A label takes the place of the first parameter of its name.
std::string query_of(const LabelList& labels, const ScrapeJob& job) {
  std::vector<std::string> parameters = parameters_of(job);
  for (const auto& [label, value] : labels) {
    if (!label.starts_with(parameter_prefix)) continue;
    const std::string name = label.substr(parameter_prefix.size());
    const auto given = std::ranges::find_if(parameters, [&](std::string_view parameter) {
      return from_query(take_until(parameter, '=')) == name;
    });
    const std::string wanted = url_encoded(name) + '=' + url_encoded(value);
    if (given == parameters.end()) {
      parameters.push_back(wanted);
    } else if (from_query(*given) != from_query(wanted)) {
      *given = wanted;
    }
  }
  return parameters.empty() ? "" : '?' + join(parameters, "&");
}

Result<std::string> url_of(const LabelList& labels, const ScrapeJob& job) {
  const std::string scheme(label_of(labels, "__scheme__"));
  if (scheme != "http" && scheme != "https")
    return fail(Code::invalid, "its scheme {} is neither http nor https", quote(scheme));
  const std::string address(label_of(labels, "__address__"));
  const std::string origin = scheme + "://" + address;
  // An address must not be able to change the rest of the URL.
  if (address.empty() || address.find_first_of("/?#@\\ ") != std::string::npos ||
      printable(address) != address || !origin_of(origin))
    return fail(Code::invalid, "its address {} is not HOST:PORT", quote(address));
  const std::string_view path = label_of(labels, "__metrics_path__");
  return origin + (path.starts_with('/') ? "" : "/") +
         (path == path_of(job) ? std::string(path) : url_encoded(path, "/$&+,:;=@")) +
         query_of(labels, job);
}

Result<Duration> duration_at(const LabelList& labels, std::string_view name) {
  const auto span = parse_duration(label_of(labels, name));
  if (span && *span >= 100ms) return std::min<Duration>(*span, 100 * 365 * 24h);
  return fail(Code::invalid, "its {} is {}, and no duration of at least 100ms", name,
              quote(label_of(labels, name)));
}

Result<ScrapeTarget> target_with(LabelList labels, const ScrapeJob& job) {
  std::ranges::sort(labels);
  WEIR_LET(url, url_of(labels, job));
  WEIR_LET(interval, duration_at(labels, "__scrape_interval__"));
  WEIR_LET(timeout, duration_at(labels, "__scrape_timeout__"));
  ScrapeTarget target{std::move(url), {}, interval, std::min<Duration>(timeout, 1h)};
  prometheus::set_label(target.labels, "job", std::string(label_of(labels, "job")));
  target.labels.emplace_back("instance", label_of(labels, "__address__"));
  for (auto& [name, value] : labels) {
    if (name.empty()) return fail(Code::invalid, "one of its labels has no name");
    if (!name.starts_with("__")) prometheus::set_label(target.labels, name, std::move(value));
  }
  return target;
}

std::string key_of(const LabelList& labels) {
  std::string key;
  for (const auto& [name, value] : labels)
    key += metric::label_text(name) + metric::label_text(value);
  return key;
}

}  // namespace

ScrapeTargets targets_of(const std::vector<TargetGroup>& groups, const ScrapeJob& job) {
  ScrapeTargets found;
  const LabelList defaults = defaults_of(job);
  std::map<std::string, std::map<std::string, ScrapeTarget>> by_labels_and_url;
  size_t bytes = 0;
  for (const TargetGroup& group : groups) {
    LabelList shared = defaults;
    for (const auto& [name, value] : group.labels) prometheus::set_label(shared, name, value);
    const size_t shared_bytes = key_of(shared).size();
    for (const std::string& address : group.targets) {
      if ((bytes += shared_bytes + address.size()) > most_target_bytes) break;
      LabelList labels = shared;
      prometheus::set_label(labels, "__address__", address);
      if (!job.target_rules.apply(labels)) {
        ++found.dropped;
      } else if (const auto target = target_with(std::move(labels), job)) {
        by_labels_and_url[key_of(target->labels)].emplace(target->url, *target);
      } else if (found.problems.size() < most_target_problems) {
        found.problems.push_back(target.error().within("cannot scrape " + quote(address)));
      }
    }
  }
  if (bytes > most_target_bytes) {
    found.problems.push_back(
        {Code::invalid,
         "targets are left out: together their labels are over " + format_size(most_target_bytes)});
  }
  for (auto& [key, by_url] : by_labels_and_url) {
    size_t number = 0;
    for (auto& [url, target] : by_url)
      found.by_key[key + std::to_string(number++)] = std::move(target);
  }
  return found;
}

}  // namespace weir
