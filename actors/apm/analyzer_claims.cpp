// The part of Analyzer that passes logs between analyzers.

#include <fmt/core.h>

#include "actors/apm/analyzer.hpp"
#include "messages/apm/bequest.hpp"

namespace weir::apm {

namespace {

/// A log is asked for again within this, unless it has passed to another analyzer.
constexpr Duration obstacle_life = 5s;

}  // namespace

std::vector<std::string> Analyzer::peers() {
  const Mesh& mesh = *parts_.mesh;
  const auto topology = mesh.topology.get();
  std::erase_if(claimants_, [&](const auto& claimant) { return now() - claimant.second > 30s; });
  std::vector<std::string> peers;
  for (const Member* node : topology->nodes()) {
    if (node->name != mesh.name() && parts_.settings->runs_on(*node)) peers.push_back(node->name);
  }
  for (const auto& [name, time] : claimants_) {
    if (std::ranges::count(peers, name) == 0) peers.push_back(name);
  }
  return peers;
}

void Analyzer::claim(const Id& log, bool afar) {
  const auto [entry, is_new] = claims_.try_emplace(log);
  if (!is_new) return;
  const Mesh& mesh = *parts_.mesh;
  const auto topology = mesh.topology.get();
  const std::vector<std::string> peers = this->peers();
  const Gather<Progress> answers(reply<Gather<Progress>::Outcomes>(
      [this, log, afar, peers, attempt = entry->second](const auto& outcomes) {
        if (!attempt.abandoned()) on_claimed(log, afar, peers, outcomes.value());
      }));
  for (const std::string& peer : peers) {
    const Member* node = topology->find(peer);
    node != nullptr && !node->is_up() ? answers.reply()(fail(Code::unavailable, "it is down"))
                                      : mesh.call(peer, claim_call, {}, answers.reply(), log);
  }
}

void Analyzer::on_claimed(const Id& log, bool afar, const std::vector<std::string>& peers,
                          const Gather<Progress>::Outcomes& answers) {
  claims_.erase(log);
  obstacles_.erase(log);
  Progress& progress = progresses_[log];
  std::optional<size_t> silent;
  bool from_owner = false;
  for (size_t i = 0; i < answers.size(); ++i) {
    if (!answers[i]) {
      silent = i;
      continue;
    }
    from_owner |= answers[i]->owned;
    for (const Range& range : answers[i]->offsets) add_range(progress.offsets, range);
  }
  // The last owner knows all that those before it have counted.
  // Others seldom have read a node's own log, so it does not wait for one that is down.
  progress.owned = from_owner || !silent || !afar;
  if (!progress.owned && answers[*silent].error().code != Code::interrupted) {
    const std::string cause = fmt::format(
        "a share of the input waits for analyzer {}, which may have counted some of it: {}",
        peers[*silent], answers[*silent].error().message);
    obstacles_[log] = {{Code::unavailable, cause}, now()};
    after(obstacle_life, [this] { report_obstacles(); });
  }
  report_obstacles();
}

void Analyzer::report_obstacles() {
  std::erase_if(obstacles_,
                [&](const auto& one) { return now() - one.second.last_met >= obstacle_life; });
  obstacles_.empty() ? probe().unstuck() : probe().stuck(obstacles_.begin()->second.cause);
}

void Analyzer::cede(const std::string& claimant, const Id& log, Reply<Progress> done) {
  if (trouble_) return done(fail(*trouble_));
  claimants_[claimant] = now();
  if (const auto own = claims_.find(log); own != claims_.end()) {
    if (parts_.mesh->name() < claimant)
      return done(fail(Code::interrupted, "it claims that log itself"));
    claims_.extract(own).mapped().abandon();
  }
  const auto known = progresses_.find(log);
  if (known == progresses_.end()) return done(Progress());
  open_.waiting.push_back(
      converting<void>(std::move(done), [counted = known->second] { return counted; }));
  known->second.owned = false;
  known->second.used = runtime().wall();
  open_.changed.insert(log);
  hurry();
}

void Analyzer::bequeath(Reply<> done) {
  if (trouble_) return done(fail(*trouble_));
  const auto topology = parts_.mesh->topology.get();
  const Member* heir = nullptr;
  for (const std::string& peer : peers()) {
    const Member* node = topology->find(peer);
    if (node != nullptr && !node->draining && (heir == nullptr || node->is_up())) heir = node;
  }
  if (heir == nullptr || progresses_.empty()) return done({});
  for (auto& [log, progress] : progresses_) {
    progress.owned = false;
    open_.changed.insert(log);
  }
  open_.waiting.push_back(reply([this, name = heir->name, counted = progresses_,
                                 done = std::move(done)](const Result<>& committed) mutable {
    if (!committed) return done(committed);
    const Gather<> all(converting<Gather<>::Outcomes>(std::move(done), first_failure));
    for (const auto& [log, progress] : counted)
      parts_.mesh->call(name, inherit_call, {}, all.reply(), log, progress);
  }));
  hurry();
}

void Analyzer::inherit(const Id& log, const Progress& counted, Reply<> done) {
  if (trouble_) return done(fail(*trouble_));
  Progress& progress = progresses_[log];
  for (const Range& range : counted.offsets) add_range(progress.offsets, range);
  progress.used = std::max(progress.used, counted.used);
  open_.changed.insert(log);
  open_.waiting.push_back(std::move(done));
  hurry();
}

}  // namespace weir::apm
