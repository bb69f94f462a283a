#include "actors/control/autoscaler.hpp"

#include <fmt/core.h>

#include "messages/base/log.hpp"

namespace weir {
namespace {

using Step = Scaler::Decision::Step;

/// Members that are running get this long to join a new broker before they count as missing.
constexpr Duration starting_grace = 3s;
constexpr Duration review_interval = 1s;
constexpr Duration failure_pause = 10s;
constexpr size_t longest_history = 200;

}  // namespace

Autoscaler::Autoscaler(Context& context, Settings settings)
    : Actor(context), settings_(std::move(settings)), ready_at_(now() + starting_grace) {
  for (const ScalingPolicy& policy : settings_.policies) {
    clusters_.emplace(policy.cluster,
                      Cluster{.scaler{policy, settings_.window, settings_.self.name}});
  }
}

void Autoscaler::boot(Reply<> done) {
  done({});
  if (clusters_.empty()) return;
  subscriber_.poll();
  tick();
}

void Autoscaler::explain(Reply<std::vector<Report>> done) {
  std::vector<Report> reports(history_.begin(), history_.end());
  for (const auto& [name, cluster] : clusters_)
    reports.push_back({runtime().wall(), name, "keep", verdict_on(cluster)});
  done(std::move(reports));
}

bool Autoscaler::is_in_charge() const {
  return settings_.broker.get()->name == settings_.self.name &&
         settings_.progress.get()->informed && now() >= ready_at_;
}

std::string Autoscaler::verdict_on(const Cluster& cluster) const {
  if (!is_in_charge()) return "the broker has just started";
  const auto decision = cluster.scaler.decide(*settings_.topology.get(), runtime().wall());
  if (decision.step == Step::keep) return decision.reason;
  if (cluster.scaler.policy().dry_run) return decision.reason + "; this is a dry run";
  return decision.reason +
         (cluster.under_way > 0 ? "; an action is under way" : "; it is about to act");
}

void Autoscaler::on_event(const BusEvent& event) {
  if (const auto* stats = std::get_if<HealthStats>(&event.body)) {
    for (auto& [name, cluster] : clusters_) cluster.scaler.on_stats(*stats, runtime().wall());
  }
  // Whoever ordered the drain, the member's machine is no longer needed.
  if (event.type != EventType::member_ready_to_shutdown) return;
  const auto& member = event.as<Member>();
  const auto cluster = clusters_.find(member.cluster);
  if (cluster == clusters_.end() || cluster->second.scaler.policy().dry_run) return;
  if (member.service == cluster->second.scaler.policy().service)
    cluster->second.drained.insert(member.name);
}

void Autoscaler::tick() {
  after(review_interval, [this] { tick(); });
  if (!is_in_charge()) return;
  for (auto& [name, cluster] : clusters_) {
    cluster.scaler.observe(*settings_.topology.get());
    if (cluster.under_way == 0 && now() >= cluster.paused_until) review(cluster);
  }
}

void Autoscaler::review(Cluster& cluster) {
  if (!cluster.drained.empty()) {
    const std::string name = *cluster.drained.begin();
    auto on_removed = [&cluster, name,
                       done = begin_action(cluster, "remove " + name, "it has drained")](
                          const Result<>& removed) mutable {
      if (removed) cluster.drained.erase(name);
      done(removed);
    };
    settings_.host->act(action(cluster, "remove", name, "it has drained"),
                        reply(std::move(on_removed)));
  }
  const auto topology = settings_.topology.get();
  const Scaler::Decision decision = cluster.scaler.decide(*topology, runtime().wall());
  if (decision.step == Step::keep) return;
  const std::string what = decision.step == Step::start   ? "start a member"
                           : decision.step == Step::drain ? "drain " + decision.member
                                                          : "remove " + decision.member;
  if (cluster.scaler.policy().dry_run) {
    cluster.paused_until = now() + cluster.scaler.policy().cool_down;
    return record(cluster, "would " + what, decision.reason);
  }
  if (decision.step == Step::start) return start(cluster, decision);
  Reply<> done = begin_action(cluster, what, decision.reason);
  if (decision.step == Step::drain) {
    return settings_.manager.tell(
        &protocol::Manager::execute, {"drain", decision.member},
        converting<std::vector<Report>>(std::move(done), [](const auto&) { return Result<>(); }));
  }
  auto on_removed = [this, name = decision.member,
                     done = std::move(done)](const Result<>& removed) mutable {
    if (!removed) return done(removed);
    settings_.controller.tell(&protocol::Controller::forget, name, std::move(done));
  };
  settings_.host->act(action(cluster, "remove", decision.member, decision.reason),
                      reply(std::move(on_removed)));
}

void Autoscaler::start(Cluster& cluster, const Scaler::Decision& decision) {
  const ScalingPolicy& policy = cluster.scaler.policy();
  Member member{
      {.name = fmt::format("{}-{}", policy.cluster, runtime().random().id().hex().substr(0, 6)),
       .service = policy.service,
       .cluster = policy.cluster,
       .site = settings_.self.site}};
  member.replaces = decision.member;
  auto started = reply([this, name = member.name,
                        done = begin_action(cluster, "start " + member.name, decision.reason)](
                           const Result<>& outcome) mutable {
    done(outcome);
    if (outcome) return;
    // It fails if the member has come up after all.
    settings_.controller.tell(&protocol::Controller::forget, name, {});
  });
  // It is in the topology before it is started, so a broker that restarts does not start another.
  settings_.controller.tell(
      &protocol::Controller::expect, member,
      reply([this, wanted = action(cluster, "start", member.name, decision.reason),
             started = std::move(started)](const Result<>& listed) mutable {
        if (!listed) return started(listed);
        settings_.host->act(wanted, std::move(started));
      }));
}

ScalingAction Autoscaler::action(const Cluster& cluster, std::string verb, std::string member,
                                 std::string reason) const {
  const ScalingPolicy& policy = cluster.scaler.policy();
  return {std::move(verb),
          policy.cluster,
          std::move(member),
          std::move(reason),
          settings_.self.address("rpc").text(),
          policy.command,
          policy.webhook};
}

Reply<> Autoscaler::begin_action(Cluster& cluster, const std::string& what,
                                 const std::string& reason) {
  record(cluster, what, reason);
  ++cluster.under_way;
  return reply([this, &cluster, what](const Result<>& outcome) {
    --cluster.under_way;
    cluster.scaler.acted(runtime().wall());
    // The topology needs a moment to show what was done.
    cluster.paused_until = now() + (outcome ? review_interval : failure_pause);
    if (outcome) return probe().unstuck();
    probe().stuck(outcome.error().within("cannot " + what));
    record(cluster, "failed to " + what, outcome.error().message);
  });
}

void Autoscaler::record(const Cluster& cluster, std::string what, std::string reason) {
  log::info("autoscaler, {}: {}: {}", cluster.scaler.policy().cluster, what, reason);
  history_.push_back(
      {runtime().wall(), cluster.scaler.policy().cluster, std::move(what), std::move(reason)});
  if (history_.size() > longest_history) history_.pop_front();
}

}  // namespace weir
