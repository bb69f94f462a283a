// The part of Analyzer that passes logs between analyzers.

#include <fmt/core.h>

#include "actors/apm/analyzer.hpp"

namespace weir::apm {
namespace {

/// A log is asked for again within this, unless it has passed to another analyzer.
constexpr Duration claim_failure_life = 5s;

}  // namespace

std::vector<std::string> Analyzer::peers() {
  const auto topology = parts_.topology.get();
  std::erase_if(claimants_, [&](const auto& claimant) { return now() - claimant.second > 30s; });
  std::vector<std::string> peers;
  for (const Member* node : topology->nodes()) {
    if (node->name != parts_.calls.self() && parts_.settings->runs_on(*node))
      peers.push_back(node->name);
  }
  for (const auto& [name, time] : claimants_) {
    if (std::ranges::count(peers, name) == 0) peers.push_back(name);
  }
  return peers;
}

void Analyzer::claim(const Id& log, const Lineage& lineage, bool afar) {
  const auto [entry, is_new] = claims_.try_emplace(log, Claim{lineage});
  if (!is_new) return;
  progresses_[log].lineage = lineage;
  const auto topology = parts_.topology.get();
  const std::vector<std::string> peers = this->peers();
  const Gather<Progress> answers(reply<Gather<Progress>::Outcomes>(
      [this, log, afar, peers, attempt = entry->second.attempt](const auto& outcomes) {
        if (!attempt.abandoned()) on_claimed(log, afar, peers, outcomes.value());
      }));
  for (const std::string& peer : peers) {
    const Member* node = topology->find(peer);
    node != nullptr && !node->is_up()
        ? answers.reply()(fail(Code::unavailable, "it is down"))
        : parts_.calls.call(peer, claim_call, {}, answers.reply(), log, lineage);
  }
}

void Analyzer::on_claimed(const Id& log, bool afar, const std::vector<std::string>& peers,
                          const Gather<Progress>::Outcomes& answers) {
  claims_.erase(log);
  claim_failures_.erase(log);
  Progress& progress = progresses_[log];
  std::optional<size_t> silent;
  bool from_owner = false;
  for (size_t i = 0; i < answers.size(); ++i) {
    if (!answers[i]) {
      silent = i;
      continue;
    }
    from_owner |= answers[i]->owned;
    learn(progress, *answers[i]);
  }
  // The last owner knows all that those before it have counted.
  // Others seldom have read a node's own log, so it does not wait for one that is down.
  progress.owned = from_owner || !silent || !afar;
  if (!progress.owned && answers[*silent].error().code != Code::interrupted) {
    const std::string cause = fmt::format(
        "a share of the input waits for analyzer {}, which may have counted some of it: {}",
        peers[*silent], answers[*silent].error().message);
    claim_failures_[log] = {{Code::unavailable, cause}, now()};
    after(claim_failure_life, [this] { report_claim_failures(); });
  }
  report_claim_failures();
}

void Analyzer::learn(Progress& own, const Progress& theirs) {
  for (const Range& range : theirs.offsets) add_range(own.offsets, range);
  for (const Receipt& receipt : theirs.receipts) receipts_.add(receipt);
  if (own.lineage.sender == Id()) own.lineage = theirs.lineage;
}

void Analyzer::report_claim_failures() {
  std::erase_if(claim_failures_,
                [&](const auto& one) { return now() - one.second.last_met >= claim_failure_life; });
  claim_failures_.empty() ? probe().unstuck()
                          : probe().stuck(claim_failures_.begin()->second.cause);
}

void Analyzer::release_claim(const std::string& claimant, const Id& log, const Lineage& lineage,
                             Reply<Progress> done) {
  if (trouble_) return done(fail(*trouble_));
  claimants_[claimant] = now();
  const auto is_meant = [&](const auto& one) {
    return one.first == log || one.second.lineage.overlaps(lineage);
  };
  for (const auto& own : claims_) {
    if (!is_meant(own)) continue;
    if (parts_.calls.self() < claimant)
      return done(fail(Code::interrupted, "it claims that log itself"));
    own.second.attempt.abandon();
  }
  std::erase_if(claims_, is_meant);
  if (std::ranges::none_of(progresses_, is_meant)) return done(Progress());
  Progress counted;
  for (auto& known : progresses_) {
    if (known.first == log) {
      counted = known.second;
      known.second.used = runtime().wall();
    } else if (!is_meant(known) || !known.second.owned) {
      continue;
    }
    known.second.owned = false;
    open_.changed.insert(known.first);
  }
  if (lineage.sender != Id()) counted.receipts = receipts_.all();
  hurry(converting<void>(std::move(done), [counted = std::move(counted)] { return counted; }));
}

}  // namespace weir::apm
