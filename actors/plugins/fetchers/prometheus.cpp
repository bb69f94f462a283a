#include "actors/plugins/fetchers/prometheus.hpp"

#include <fmt/core.h>

#include <deque>
#include <future>

#include "actors/ingest/fetcher.hpp"
#include "actors/io/refusals.hpp"
#include "actors/plugins/common/clients.hpp"
#include "actors/plugins/common/network_options.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/prometheus/prometheus.hpp"
#include "messages/model/metric.hpp"

namespace weir {
namespace {

constexpr size_t scrapes_at_once = 16;
constexpr int most_redirects = 10;
constexpr Duration look_interval = 50ms;

struct Scrape {
  std::vector<PayloadPtr> events;
  uint64_t skipped = 0;
  std::optional<Error> error;
};

struct Job {
  Setting options;
  std::string name;
  uint64_t max_event_bytes = 0;
  std::atomic<bool> cancelled = false;
};

Result<HttpClient::Answer> download(const Job& job, const std::string& target) {
  HttpClient::Settings settings = http_settings(job.options);
  settings.max_answer_bytes = job.options["max_size"].number;
  settings.inflates = true;
  HttpClient client(settings);
  const std::string scheme = job.options["tls"] ? "https://" : "http://";
  std::string url = scheme + target + job.options["path"].text;
  WEIR_LET(origin, origin_of(url));
  for (int redirects = 0; redirects <= most_redirects; ++redirects) {
    if (job.options["tls"] && !url.starts_with(scheme))
      return fail(Code::unavailable, "it redirects to an address without TLS");
    // The user's headers may hold a secret, which is for the target alone.
    std::vector<std::string> headers =
        origin_of(url) == origin ? http_headers(job.options) : std::vector<std::string>();
    headers.emplace_back("Accept: text/plain;version=0.0.4");
    WEIR_LET(answer, client.send({"GET", url, headers, {}, [&] { return job.cancelled.load(); }}));
    if (answer.ok()) return std::move(answer);
    if (answer.redirect.empty())
      return fail(http_refusal(answer, std::string_view(answer.body).substr(0, 100)));
    url = answer.redirect;
  }
  return fail(Code::unavailable, fmt::format("it redirects more than {} times", most_redirects));
}

/// Some exporters call their text HTML, so the type alone does not make a page one for people.
Result<> read_page(const HttpClient::Answer& answer, const Attributes& labels,
                   prometheus::Starts& starts, RequestEvents& incoming) {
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

/// A target that is down is data too: its `up` is 0.
Scrape scrape(const Job& job, const std::string& target, prometheus::Starts& starts,
              Timestamp time) {
  AttributeList labels;
  labels.add("job", job.name).add("instance", target);
  RequestEvents incoming(time, job.max_event_bytes, 8 * job.options["max_size"].number);
  const Result<> read = download(job, target).and_then([&](const HttpClient::Answer& answer) {
    return read_page(answer, labels.view(), starts, incoming);
  });
  Scrape done{.events = incoming.take(), .skipped = incoming.rejected()};
  if (incoming.rejected() > 0)
    done.error = Error{Code::invalid, fmt::format("skipped {} lines of {}; {}", incoming.rejected(),
                                                  target, incoming.reason())};
  if (!read) done.error = read.error().within("cannot scrape " + target);
  PayloadBuilder up;
  up.add(metric::make("up", "gauge", labels.view(), read ? 1 : 0, time).view());
  done.events.push_back(up.finish());
  return done;
}

class Scraper final : public Source {
 public:
  Scraper(const Setting& options, const std::string& pipe, uint64_t max_event_bytes,
          Watched<const Topology> topology)
      : job_{options, options["job"] ? options["job"].text : pipe, max_event_bytes},
        topology_(std::move(topology)) {}
  Scraper(const Scraper&) = delete;
  Scraper& operator=(const Scraper&) = delete;
  ~Scraper() override { job_.cancelled = true; }

  Harvest fetch(Instant now, Timestamp wall) override {
    if (ready_.empty()) {
      collect();
      begin_due(now, wall);
    }
    if (ready_.empty()) return {};
    Harvest harvest = std::move(ready_.front());
    ready_.pop_front();
    return harvest;
  }

  [[nodiscard]] Details inspect() const override {
    Details details;
    for (const auto& [address, target] : targets_) details.emplace_back(address, target.state);
    return details;
  }

 private:
  struct Target {
    Instant due;
    prometheus::Starts starts;  ///< A running scrape's to use.
    std::future<Scrape> running;
    std::string state = "not scraped yet";
  };

  [[nodiscard]] std::vector<std::string> addresses() const {
    std::vector<std::string> all = job_.options["targets"].texts();
    const auto topology = topology_.get();
    for (const auto& [name, member] : topology->members) {
      const Address address = member.address(job_.options["port"].text);
      const bool wanted = job_.options["service"] &&
                          member.service == job_.options["service"].text &&
                          (!job_.options["site"] || member.site == job_.options["site"].text);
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
      entry->second.due = std::max(entry->second.due + job_.options["interval"].duration(), now);
      entry->second.running = std::async(std::launch::async, scrape, std::cref(job_), entry->first,
                                         std::ref(entry->second.starts), wall);
    }
  }

  void collect() {
    for (auto& [address, target] : targets_) {
      if (!target.running.valid() || target.running.wait_for(0s) != std::future_status::ready)
        continue;
      Scrape done = target.running.get();
      target.state = done.error ? done.error->message : "up";
      for (PayloadPtr& events : done.events)
        ready_.push_back({.events = std::move(events), .more = true});
      ready_.back().skipped = done.skipped;
      if (done.error) ready_.back().complaints.push_back(*done.error);
    }
  }

  Job job_;
  Watched<const Topology> topology_;
  std::map<std::string, Target> targets_;
  std::deque<Harvest> ready_;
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
  const auto make_source = [options = plan.pipe.gatherer, pipe = plan.pipe.name,
                            most = wiring.limits().max_event_bytes,
                            topology = wiring.services().cluster.topology] {
    return std::make_unique<Scraper>(options, pipe, most, topology);
  };
  const Fetcher::Settings settings{.make_source = make_source,
                                   .interval = look_interval,
                                   .checkpoint_prefix = plan.pipe.name + "/prometheus/",
                                   .filters = plan.filters,
                                   .queue = plan.queue,
                                   .awaited = false};
  return fetcher_spec(settings);
}

}  // namespace

Plugin prometheus_gatherer() {
  using Type = Option::Type;
  return {{.role = PluginRole::gatherer,
           .name = "prometheus",
           .summary = "Scrapes Prometheus's text format. Each sample is a metric event, with the "
                      "labels `job` and `instance`; `up` says whether the scrape worked.",
           .options = {{.name = "targets", .type = Type::address, .arity = Option::Arity::list},
                       {.name = "service",
                        .type = Type::name,
                        .summary = "Also scrapes the topology's active members of this service; "
                                   "`weir` is the nodes."},
                       {.name = "port",
                        .type = Type::name,
                        .summary = "The name of their port.",
                        .fallback = "http"},
                       {.name = "site", .type = Type::name, .summary = "Only those at this site."},
                       {.name = "path", .fallback = "/metrics"},
                       {.name = "job", .summary = "By default the pipe's name."},
                       {.name = "interval",
                        .type = Type::duration,
                        .fallback = "15s",
                        .least = one_second / 10},
                       {.name = "max_size",
                        .type = Type::size,
                        .summary = "Of a target's answer, inflated.",
                        .fallback = "16MiB",
                        .least = 1 * kib,
                        .most = 256 * mib},
                       timeout_option("10s"),
                       headers_option(),
                       client_tls_option()},
           .check = check_prometheus,
           .kinds = {"metric"}},
          GathererMaker(make_prometheus)};
}

}  // namespace weir
