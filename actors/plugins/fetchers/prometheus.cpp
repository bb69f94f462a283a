#include "messages/codecs/prometheus/prometheus.hpp"

#include <fmt/core.h>

#include <deque>
#include <future>

#include "actors/ingest/fetcher.hpp"
#include "actors/io/refusals.hpp"
#include "actors/plugins/common/clients.hpp"
#include "actors/plugins/common/network_options.hpp"
#include "actors/plugins/common/plugin.hpp"
#include "messages/base/text.hpp"
#include "messages/model/metric.hpp"

namespace weir {
namespace {

constexpr size_t scrapes_at_once = 16;
constexpr int most_redirects = 10;
constexpr Duration scrape_poll_interval = 50ms;

HttpClient::Settings scrape_settings(const Setting& options) {
  HttpClient::Settings settings = http_settings(options);
  settings.max_answer_bytes = options["max_size"].number;
  settings.inflates = true;
  return settings;
}

/// Some exporters call their text HTML, so the type alone does not make a page one for people.
Result<> read_page(const HttpClient::Answer& answer, const Attributes& labels,
                   prometheus::CounterStartTimes& starts, RequestEvents& incoming) {
  if (!answer.ok()) return fail(http_refusal(answer, std::string_view(answer.body).substr(0, 100)));
  const Error no_metrics{Code::invalid, "its page holds no metrics; is 'path' right?"};
  if (trim(answer.body).starts_with('<')) return fail(no_metrics);
  prometheus::read_samples(
      {answer.body, answer.content_type.starts_with("application/openmetrics-text"), &starts},
      labels, incoming);
  if (incoming.overflowed())
    return fail(Code::invalid, "it has more samples than 'max_size' allows");
  if (incoming.size() > 0 || incoming.rejected() == 0) return {};
  return fail(no_metrics.code, fmt::format("{} ({})", no_metrics.message, incoming.reason()));
}

/// Its requests run on the socket loop, and it reads their answers when it is next polled.
class Scraper final : public Source {
 public:
  Scraper(const Setting& options, const std::string& pipe, uint64_t max_event_bytes,
          Watched<const Topology> topology, Reactor& reactor)
      : options_(options),
        job_(options["job"] ? options["job"].text : pipe),
        max_event_bytes_(max_event_bytes),
        topology_(std::move(topology)),
        http_(reactor, scrape_settings(options)) {}

  Fetched fetch(Instant now, Timestamp wall) override {
    if (ready_.empty()) {
      collect();
      begin_due(now, wall);
    }
    if (ready_.empty()) return {};
    Fetched fetched = std::move(ready_.front());
    ready_.pop_front();
    return fetched;
  }

  [[nodiscard]] Details inspect() const override {
    Details details;
    for (const auto& [address, target] : targets_) details.emplace_back(address, target.state);
    return details;
  }

 private:
  struct Target {
    Instant due;
    prometheus::CounterStartTimes starts;
    std::future<Result<HttpClient::Answer>> running;
    Timestamp began;
    int redirects = 0;
    std::string state = "not scraped yet";
  };

  [[nodiscard]] std::vector<std::string> addresses() const {
    std::vector<std::string> all = options_["targets"].texts();
    const auto topology = topology_.get();
    for (const auto& [name, member] : topology->members) {
      const Address address = member.address(options_["port"].text);
      const bool wanted = options_["service"] && member.service == options_["service"].text &&
                          (!options_["site"] || member.site == options_["site"].text);
      // A member chooses its own host, which must not be able to change the rest of the URL.
      if (wanted && member.state == MemberState::active && address.port != 0 &&
          address.host.find_first_of("/?#@\\") == std::string::npos)
        all.push_back(address.text());
    }
    return all;
  }

  void begin_due(Instant now, Timestamp wall) {
    const std::vector<std::string> wanted = addresses();
    std::erase_if(targets_, [&](const auto& entry) {
      return !contains(wanted, entry.first) && !entry.second.running.valid();
    });
    for (const std::string& address : wanted) targets_.try_emplace(address, Target{now});
    std::vector<decltype(targets_)::value_type*> due;
    size_t running = 0;
    for (auto& entry : targets_) {
      if (entry.second.running.valid()) ++running;
      if (!entry.second.running.valid() && entry.second.due <= now) due.push_back(&entry);
    }
    std::ranges::sort(due, {}, [](const auto* entry) { return entry->second.due; });
    due.resize(std::min(due.size(), scrapes_at_once - running));
    for (auto* entry : due) {
      auto& [address, target] = *entry;
      target.due = std::max(target.due + options_["interval"].duration(), now);
      target.began = wall;
      target.redirects = 0;
      request(address, target, scheme() + address + options_["path"].text);
    }
  }

  [[nodiscard]] std::string scheme() const { return options_["tls"] ? "https://" : "http://"; }

  void request(const std::string& address, Target& target, const std::string& url) {
    // The user's headers may hold a secret, which is for the target alone.
    const auto origin = origin_of(url);
    std::vector<std::string> headers;
    if (origin && origin_of(scheme() + address) == *origin) headers = http_headers(options_);
    headers.emplace_back("Accept: text/plain;version=0.0.4");
    target.running = http_.send({"GET", url, std::move(headers)});
  }

  void collect() {
    for (auto& [address, target] : targets_) {
      if (!target.running.valid() || target.running.wait_for(0s) != std::future_status::ready)
        continue;
      const Result<HttpClient::Answer> answer = target.running.get();
      if (!answer || answer->redirect.empty()) {
        finish(address, target, answer);
      } else if (options_["tls"] && !answer->redirect.starts_with(scheme())) {
        finish(address, target, fail(Code::unavailable, "it redirects to an address without TLS"));
      } else if (++target.redirects > most_redirects) {
        finish(address, target,
               fail(Code::unavailable, "it redirects more than {} times", most_redirects));
      } else {
        request(address, target, answer->redirect);
      }
    }
  }

  /// A target that is down is data too: its `up` is 0.
  void finish(const std::string& address, Target& target,
              const Result<HttpClient::Answer>& answer) {
    AttributeList labels;
    labels.add("job", job_).add("instance", address);
    RequestEvents incoming(target.began, max_event_bytes_, 8 * options_["max_size"].number);
    const Result<> read = answer.and_then([&](const HttpClient::Answer& page) {
      return read_page(page, labels.view(), target.starts, incoming);
    });
    for (PayloadPtr& events : incoming.take())
      ready_.push_back({.events = std::move(events), .more = true});
    PayloadBuilder up;
    up.add(metric::make("up", "gauge", labels.view(), read ? 1 : 0, target.began).view());
    ready_.push_back({.events = up.finish(), .more = true, .skipped = incoming.rejected()});
    target.state = "up";
    if (read && incoming.rejected() == 0) return;
    const Error error =
        read ? Error{Code::invalid, fmt::format("skipped {} lines of {}; {}", incoming.rejected(),
                                                address, incoming.reason())}
             : read.error().within("cannot scrape " + address);
    target.state = error.message;
    ready_.back().complaints.push_back(error);
  }

  Setting options_;
  std::string job_;
  uint64_t max_event_bytes_;
  Watched<const Topology> topology_;
  HttpClient http_;
  std::map<std::string, Target> targets_;
  std::deque<Fetched> ready_;
};

Result<> check_prometheus(const Setting& options) {
  if (options["targets"].items.empty() && !options["service"])
    return fail(Code::invalid, "a prometheus gatherer needs 'targets' or 'service'");
  if (!options["path"].text.starts_with('/'))
    return fail(Code::invalid, "'path' must start with /");
  return check_client(options);
}

Result<ActorSpec> make_prometheus(const GathererPlan& plan, Wiring& wiring) {
  WEIR_TRY(read_pem_files(plan.pipe.gatherer));
  const auto make_source =
      [options = plan.pipe.gatherer, pipe = plan.pipe.name, most = wiring.limits().max_event_bytes,
       topology = wiring.services().cluster.topology, reactor = wiring.services().reactor] {
        return std::make_unique<Scraper>(options, pipe, most, topology, *reactor);
      };
  return fetcher_spec({.make_source = make_source,
                       .interval = scrape_poll_interval,
                       .checkpoint_prefix = plan.pipe.name + "/prometheus/",
                       .filters = plan.filters,
                       .queue = plan.queue,
                       .awaited = false});
}

}  // namespace

Plugin prometheus_gatherer() {
  return {{.role = PluginRole::gatherer,
           .name = "prometheus",
           .summary = "Scrapes Prometheus's text format. Each sample is a metric event, with the "
                      "labels `job` and `instance`; `up` says whether the scrape worked.",
           .options = {address_option("targets", "").list(),
                       name_option("service",
                                   "Also scrapes the topology's active members of this service; "
                                   "`weir` is the nodes."),
                       name_option("port", "The name of their port.", "http"),
                       name_option("site", "Only those at this site."),
                       text_option("path", "", "/metrics"),
                       text_option("job", "By default the pipe's name."),
                       duration_option("interval", "", "15s", {100ms}),
                       size_option("max_size", "Of a target's answer, inflated.", "16MiB",
                                   {1 * kib, 256 * mib}),
                       timeout_option("10s"), headers_option(), client_tls_option()},
           .check = check_prometheus,
           .kinds = {"metric"}},
          GathererMaker(make_prometheus)};
}

}  // namespace weir
