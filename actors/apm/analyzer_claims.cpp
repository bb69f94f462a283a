// The part of Analyzer that passes logs between analyzers.

#include <fmt/core.h>

#include "actors/apm/analyzer.hpp"
#include "messages/base/lookup.hpp"
#include "messages/model/control/apm_copies.hpp"

namespace weir::apm {
namespace {

/// A log is asked for again within this, unless it has passed to another analyzer.
constexpr Duration claim_failure_life = 5s;

/// The analyzers of a copy, as a node sees them.
constexpr Call<std::vector<std::string>(uint32_t)> team_call{"apm.team"};

}  // namespace

void Analyzer::serve(const CallServer& server, const Watched<const Topology>& topology) {
  server.serve(team_call,
               [topology](const Caller&, Reply<std::vector<std::string>> done, uint32_t copy) {
                 const auto known = topology.get();
                 done(map_each(apm_copies::analyzers_of(*known, copy), &Member::name));
               });
}

std::vector<std::string> Analyzer::peers() {
  const auto topology = parts_.topology.get();
  std::erase_if(claimants_, [&](const auto& claimant) { return now() - claimant.second > 30s; });
  const uint32_t copy = apm_copies::copy_of(topology->find(parts_.calls.self()));
  std::vector<std::string> peers;
  for (const Member* node : topology->nodes()) {
    if (node->name != parts_.calls.self() && parts_.settings->runs_on(*node) &&
        apm_copies::copy_of(node) == copy)
      peers.push_back(node->name);
  }
  for (const auto& [name, time] : claimants_) {
    if (std::ranges::count(peers, name) == 0 && !is_in_another_copy(name)) peers.push_back(name);
  }
  return peers;
}

bool Analyzer::is_in_another_copy(const std::string& name) const {
  const auto topology = parts_.topology.get();
  const Member* other = topology->find(name);
  return other != nullptr &&
         apm_copies::copy_of(other) != apm_copies::copy_of(topology->find(parts_.calls.self()));
}

void Analyzer::claim(const Id& log, Claim wanted) {
  const auto [entry, is_new] = claims_.try_emplace(log, std::move(wanted));
  if (!is_new) return;
  progresses_[log].lineage = entry->second.lineage;
  const std::string& holder = entry->second.holder;
  if (holder.empty() || holder == parts_.calls.self()) return ask_peers(log);
  // While this node was frozen or cut off, an analyzer may have joined and seized the log.
  const auto on_team = [this, log, holder, attempt = entry->second.attempt](
                           const Result<std::vector<std::string>>& team) {
    if (attempt.abandoned()) return;
    const auto topology = parts_.topology.get();
    const auto is_known = [&](const std::string& name) { return topology->find(name) != nullptr; };
    (team ? std::ranges::all_of(*team, is_known) : is_too_old(holder, team.error()))
        ? ask_peers(log)
        : end_claim(log, holder, fail(Code::interrupted, ""));
  };
  parts_.calls.call(holder, team_call, {}, reply<std::vector<std::string>>(on_team),
                    apm_copies::copy_of(parts_.topology.get()->find(parts_.calls.self())));
}

void Analyzer::ask_peers(const Id& log) {
  const Claim& claim = claims_.at(log);
  const auto topology = parts_.topology.get();
  const std::vector<std::string> peers = this->peers();
  const Gather<Progress> answers(reply<Gather<Progress>::Outcomes>(
      [this, log, peers, attempt = claim.attempt](const auto& outcomes) {
        if (!attempt.abandoned()) on_claimed(log, peers, outcomes.value());
      }));
  for (const std::string& peer : peers) {
    const Member* node = topology->find(peer);
    node != nullptr && !node->is_up()
        ? answers.reply()(fail(Code::unavailable, "it is down"))
        : parts_.calls.call(peer, claim_call, {}, answers.reply(), log, claim.lineage);
  }
}

void Analyzer::on_claimed(const Id& log, const std::vector<std::string>& peers,
                          const Gather<Progress>::Outcomes& answers) {
  Claim& claim = claims_.at(log);
  Progress& progress = progresses_[log];
  std::vector<std::string> silent;
  Result<> obstacle;
  bool from_owner = false;
  for (size_t i = 0; i < answers.size(); ++i) {
    if (!answers[i]) {
      silent.push_back(peers[i]);
      obstacle = fail(answers[i].error());
      continue;
    }
    from_owner |= answers[i]->is_owned_in(claim.generation);
    learn(progress, *answers[i]);
  }
  progress.generation = claim.generation;
  // What another analyzer has set aside since this one last read is not counted yet.
  progress.reader = {};
  if (silent.empty()) {
    progress.doubtful_end = 0;
    progress.owned = true;
    count_set_aside(std::move(claim.set_aside));
    return end_claim(log, "", {});
  }
  // The last owner knows all that those before it have counted.
  // Others seldom have read a node's own log, so it does not wait for one that is down.
  progress.owned = from_owner || !claim.afar;
  if (!progress.owned && can_seize(claim, silent)) return seize(log, silent.back());
  end_claim(log, silent.back(), progress.owned ? Result<>() : obstacle);
}

bool Analyzer::can_seize(const Claim& claim, const std::vector<std::string>& silent) const {
  const auto topology = parts_.topology.get();
  const auto homes = parts_.homes.get();
  // Only an analyzer's own receipts tell what it has counted at other offsets.
  const auto home = homes->find(claim.share.cursor.stream.name);
  if (home != homes->end() && (home->second.retired || home->second.may_have_repeats()))
    return false;
  // An analyzer of 0.1.0 reserves nothing, and tells of no copies.
  const auto is_down_with_reservations = [&](const std::string& peer) {
    const Member* node = topology->find(peer);
    return node != nullptr && !node->is_up() && node->apm_copies > 0;
  };
  return !claim.holder.empty() && std::ranges::all_of(silent, is_down_with_reservations);
}

void Analyzer::seize(const Id& log, const std::string& silent) {
  const Claim& claim = claims_.at(log);
  const auto on_seized = [this, log, silent, attempt = claim.attempt](Result<uint64_t> end) {
    if (attempt.abandoned()) return;
    if (!end && end.error().code == Code::stale) end = fail(Code::interrupted, "");
    if (!end) return end_claim(log, silent, fail(end.error()));
    Progress& progress = progresses_[log];
    progress.owned = true;
    // Each epoch of a log is claimed by itself, and all have the one cursor.
    const uint64_t seized = progress.generation;
    for (auto& [other, own] : progresses_) {
      if (own.owned && own.generation == seized) ++own.generation;
    }
    progress.doubtful_end = std::max(progress.doubtful_end, *end);
    end_claim(log, silent, {});
  };
  parts_.calls.call(claim.holder, calls::seize, {}, reply<uint64_t>(on_seized), claim.share);
}

void Analyzer::end_claim(const Id& log, const std::string& silent, const Result<>& obstacle) {
  claims_.erase(log);
  claim_failures_.erase(log);
  if (!obstacle && obstacle.error().code != Code::interrupted) {
    const std::string cause = fmt::format(
        "a share of the input waits for analyzer {}, which may have counted some of it: {}", silent,
        obstacle.error().message);
    claim_failures_[log] = {{Code::unavailable, cause}, now()};
    after(claim_failure_life, [this] { report_problems(); });
  }
  report_problems();
}

void Analyzer::learn(Progress& own, const Progress& theirs) {
  for (const Range& range : theirs.offsets) add_range(own.offsets, range);
  for (const Receipt& receipt : theirs.receipts) receipts_.add(receipt);
  if (own.lineage.sender == Id()) own.lineage = theirs.lineage;
  own.doubtful_end = std::max(own.doubtful_end, theirs.doubtful_end);
}

void Analyzer::report_problems() {
  if (parts_.settings->has_moved) return;
  std::erase_if(claim_failures_,
                [&](const auto& one) { return now() - one.second.last_met >= claim_failure_life; });
  if (!claim_failures_.empty()) return probe().stuck(claim_failures_.begin()->second.cause);
  const auto topology = parts_.topology.get();
  const uint32_t copies = parts_.settings->copies;
  const Member* self = topology->find(parts_.calls.self());
  const uint32_t own = apm_copies::copy_of(self);
  const bool has_gap = copies > 1 && self != nullptr && self->apm_has_gap &&
                       self->apm_since > runtime().wall() - parts_.settings->metrics.retention;
  probe().note(has_gap ? fmt::format("copy {} of APM may lack what came before {}", own,
                                     format_timestamp(self->apm_since))
                       : "");
  if (own > copies) {
    return probe().stuck(
        {Code::unavailable,
         fmt::format(
             "it keeps copy {} of APM, but apm.copies is {}; stop it, and 'nodes forget' it", own,
             copies)});
  }
  for (uint32_t copy = 1; copy <= copies; ++copy) {
    if (copy != own && apm_copies::analyzers_of(*topology, copy).empty())
      return probe().stuck(
          {Code::unavailable, fmt::format("copy {} of APM has no analyzer; start one", copy)});
  }
  probe().unstuck();
}

void Analyzer::release_claim(const std::string& claimant, const Id& log, const Lineage& lineage,
                             Reply<Progress> done) {
  if (trouble_) return done(fail(*trouble_));
  if (is_in_another_copy(claimant))
    return done(fail(Code::interrupted, "it keeps another copy of APM"));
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
