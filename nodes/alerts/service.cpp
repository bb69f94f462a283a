#include "nodes/alerts/service.hpp"

#include "actors/plugins/common/clients.hpp"
#include "actors/plugins/common/network_options.hpp"
#include "messages/base/crypto.hpp"

namespace weir::alerts {
namespace {

Origin origin_in(const Config& config, const Profile& self) {
  const Setting& section = config.effective["alerts"];
  std::vector<metrics::Label> labels;
  for (const Setting& label : section["external_labels"].items)
    labels.push_back({label.key, label.text});
  std::string url = section["external_url"].text;
  if (url.empty())
    url = (config.effective["http"]["tls"] ? "https://" : "http://") + self.address("http").text();
  if (url.ends_with('/')) url.pop_back();
  return {metrics::Labels(std::move(labels)), url};
}

Result<ActorSpec> notifier_of(const Setting& options, Reactor* reactor) {
  const std::string& url = options["url"].text;
  WEIR_LET(origin, origin_of(url));
  WEIR_LET(tls, read_pem_files(options));
  return ActorSpec{
      .name = fmt::format("alertmanager:{}:{}", origin, name_tag(options.fingerprint())),
      .kind = "notifier",
      .fingerprint = fingerprint_of(tls),
      .factory = factory_of<Notifier>(
          reactor, Notifier::Settings{url, http_headers(options), http_settings(options)})};
}

}  // namespace

Service::Service(Node node, const Evaluator::Parts& queries)
    : node_(std::move(node)), evaluator_(queries), own_page_(queries.own_page) {
  const CallServer& server = node_.server;
  server.serve(offer_call,
               [ruler = ruler_](const Caller& caller, Reply<Offers> done, Offers offers) {
                 ruler.tell(&Ruler::offer, caller.node, std::move(offers), std::move(done));
               });
  server.route(claim_call, ruler_, &Ruler::claim);
  server.route(keep_call, ruler_, &Ruler::keep);
  server.route(report_call, ruler_, &Ruler::report);
  // A copy of that function would hold the server, and so itself.
  server.serve(metrics_call,
               [queue = for_peers_, page = std::cref(own_page_)](
                   const Caller&, Reply<std::string> done) { queue.run(std::move(done), page); });
}

Service::~Service() {
  evaluator_.cancel();
  for (const WorkQueue* queue : {&for_rules_, &for_own_rules_, &for_peers_}) queue->close();
}

Ruler::Parts Service::ruler_parts() {
  // The ruler outlives this, but by then the queues are closed.
  const auto evaluate = [evaluator = &evaluator_, usual = for_rules_, own = for_own_rules_](
                            Job job, Reply<JobOutcome> done) {
    const WorkQueue& queue = job.own ? own : usual;
    queue.run(std::move(done), [evaluator, job = std::move(job)] { return evaluator->run(job); });
  };
  return {{settings_, node_.broker.calls, node_.store, evaluate},
          node_.cluster,
          node_.broker,
          node_.profile,
          node_.progress};
}

Result<Service::Plan> Service::plan(const Config& config, const Rules& rules) {
  const Setting& section = config.effective["alerts"];
  const Profile& self = node_.cluster.self;
  Plan plan{{.name = "alerts", .kind = "supervisor"},
            {.is_given = true,
             .origin = origin_in(config, self),
             .stores_own_metrics = section["own"]["metrics"].flag()}};
  std::vector<ActorSpec>& actors = plan.actors.children;
  actors.push_back({.name = "ruler", .kind = "ruler", .factory = factory_of<Ruler>(ruler_parts())});
  std::string destinations;
  for (const Setting& options : section["alertmanagers"].items) {
    auto notifier = notifier_of(options, node_.reactor);
    if (!notifier) return fail(notifier.error().within("alerts.alertmanagers"));
    if (std::ranges::count(actors, notifier->name, &ActorSpec::name) > 0) continue;
    plan.settings.notifiers.push_back(
        node_.runtime.directory().ref<Notifier>("/alerts/" + notifier->name));
    actors.push_back(std::move(*notifier));
    destinations += options["url"].text + ' ';
  }
  for (const RuleGroup& group : rules.groups) {
    RuleGroup anywhere = group;
    anywhere.file.clear();
    plan.settings.groups[group.key] = {std::make_shared<const RuleGroup>(group),
                                       short_hash(pack(anywhere) + destinations)};
  }
  // The other members of a mesh need not have its files.
  if (!self.managed || self.has_role("analyzer")) {
    for (const std::string& pattern : rules.unmatched)
      plan.settings.notes.push_back(fmt::format("no rule file here fits {}", quote(pattern)));
  }
  return plan;
}

}  // namespace weir::alerts
