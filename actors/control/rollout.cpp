#include "actors/control/rollout.hpp"

#include <fmt/core.h>

#include "messages/base/crypto.hpp"
#include "messages/base/log.hpp"
#include "messages/base/lookup.hpp"
#include "messages/base/text.hpp"

namespace weir {
namespace {

constexpr Duration step_timeout = 60s;
constexpr uint64_t largest_artifact_bytes = 1 * mib;

}  // namespace

Artifact make_artifact(const MeshIdentity& mesh, const std::string& content, Random& random) {
  return {.id = random.id().hex().substr(0, 16),
          .hash = short_hash(content),
          .sealed = encrypt(mesh.keys.at(0), content, random)};
}

Rollout::Rollout(const Actor& actor, Settings settings, const MeshIdentity& mesh,
                 const BrokerCommand& command, Reply<std::vector<Report>> done)
    : Part(actor),
      settings_(std::move(settings)),
      content_(command.subject),
      artifact_(make_artifact(mesh, content_, actor.runtime().random())),
      dry_run_(command.options.contains("dry-run")),
      done_(std::move(done)) {
  if (command.options.contains("site")) artifact_.site = command.options.at("site");
  if (command.options.contains("cluster")) artifact_.cluster = command.options.at("cluster");
}

void Rollout::note(const std::string& member, std::string outcome, std::string detail) {
  Report& report = reports_[member];
  report = {actor_.runtime().wall(), member, std::move(outcome),
            detail.empty() ? report.detail : std::move(detail)};
}

Result<> Rollout::choose_targets() {
  if (content_.size() > largest_artifact_bytes) {
    return fail(Code::invalid, "a rollout may carry " + format_size(largest_artifact_bytes));
  }
  const auto topology = settings_.topology.get();
  for (const auto& [name, member] : topology->members) {
    const bool covered =
        (artifact_.cluster.empty() ? member.is_node() : member.cluster == artifact_.cluster) &&
        (artifact_.site.empty() || member.site == artifact_.site);
    if (!covered) continue;
    if (member.is_node() && !artifact_.cluster.empty()) {
      return fail(
          Code::invalid,
          "--cluster is for outside instances; nodes share a config, and 'place' tells them apart");
    }
    if (member.state != MemberState::created && !member.managed) {
      note(name, "skipped",
           member.is_node() ? "it obeys only its --config" : "it does not take artifacts");
    } else if (member.state != MemberState::active && member.state != MemberState::starting) {
      note(name, "later", fmt::format("it is {}, and takes it untried", name_of(member.state)));
    } else {
      targets_.push_back(name);
    }
  }
  // The broker comes last, since its config steers the rest.
  std::stable_partition(targets_.begin(), targets_.end(),
                        [&](const std::string& name) { return name != settings_.calls.self(); });
  std::string reasons;
  for (const auto& [name, report] : reports_) {
    if (report.outcome != "skipped") return {};
    reasons += fmt::format("\n{}: {}", name, report.detail);
  }
  if (!targets_.empty()) return {};
  if (!reasons.empty())
    return fail(Code::unavailable, "nothing was changed, since every member skips it" + reasons);
  return fail(Code::not_found, "no member is at that site or in that cluster; 'nodes' lists them");
}

void Rollout::start() {
  if (const auto chosen = choose_targets(); !chosen) return done_(fail(chosen.error()));
  std::vector<std::string> checkers;
  if (artifact_.cluster.empty())
    checkers = targets_.empty() ? std::vector{settings_.calls.self()} : targets_;
  const Gather<std::string> all(
      reply<Gather<std::string>::Outcomes>([this, checkers](const auto& verdicts) {
        for (size_t i = 0; i < checkers.size(); ++i) {
          const Result<std::string>& verdict = verdicts.value()[i];
          if (!verdict)
            return done_(fail(verdict.error().within(
                fmt::format("nothing was changed, because of node {}", checkers[i]))));
          if (!targets_.empty()) note(checkers[i], "valid", *verdict);
        }
        for (const std::string& name : targets_) note(name, "valid", "");
        if (!dry_run_) return try_next();
        done_(values_of(reports_));
      }));
  for (const std::string& node : checkers)
    settings_.calls.call(node, calls::check_config, {}, all.reply(), content_);
}

void Rollout::publish(protocol::Bus::Edit edit, std::function<void(const Result<>&)> then) {
  stage_ = Stage::publishing;
  settings_.bus.tell(&protocol::Bus::edit, topics::notifier, Author::manager, std::move(edit),
                     reply(std::move(then)));
}

void Rollout::wait(Stage stage) {
  stage_ = stage;
  deadline_ = actor_.now() + step_timeout;
  after(step_timeout, [this] { review(); });
  review();
}

void Rollout::try_next() {
  if (tried_ == targets_.size()) return commit();
  Artifact trial = artifact_;
  trial.member = targets_[tried_++];
  publish(
      [trial](const BusState&) {
        return BusEvents{{EventType::artifact_updated, trial}};
      },
      [this](const Result<>& published) {
        published ? wait(Stage::trying) : revert(published.error());
      });
}

void Rollout::review() {
  if (finished() || stage_ == Stage::publishing) return;
  const auto topology = settings_.topology.get();
  const bool late = actor_.now() >= deadline_;
  if (stage_ == Stage::reverting) {
    std::vector<std::string> behind;
    for (const auto& [name, member] : topology->members) {
      if (member.artifact == artifact_.id && member.is_up()) behind.push_back(name);
    }
    if (!behind.empty() && !late) return;
    failure_.message += behind.empty()
                            ? "\nit was rolled back"
                            : "\nit was withdrawn, but still runs on " + join(behind, ", ");
    return done_(fail(failure_));
  }
  const std::string& name = targets_[tried_ - 1];
  const Member* member = topology->find(name);
  if (member == nullptr || !member->is_up())
    return revert({Code::unavailable, name + " stopped answering"});
  if (member->refused_artifact == artifact_.id)
    return revert({Code::unavailable, name + ": " + member->refusal});
  if (member->artifact == artifact_.id && member->state != MemberState::starting) {
    note(name, "applied", "");
    return try_next();
  }
  if (late)
    revert({Code::unavailable,
            fmt::format("{} did not take it in {}", name, format_duration(step_timeout))});
}

BusEvents Rollout::withdraw_trials(const BusState& bus_state) {
  BusEvents events;
  for (const auto& [key, event] : bus_state.page(topics::notifier)) {
    const auto* trial = std::get_if<Artifact>(&event.body);
    if (trial == nullptr || trial->member.empty()) continue;
    events.push_back({EventType::artifact_withdrawn,
                      Artifact{.id = trial->id, .hash = trial->hash, .member = trial->member}});
  }
  return events;
}

void Rollout::commit() {
  publish(
      [artifact = artifact_](const BusState& bus_state) {
        BusEvents events = withdraw_trials(bus_state);
        events.insert(events.begin(), {EventType::artifact_updated, artifact});
        return events;
      },
      [this](const Result<>& published) {
        // A write that failed may yet have happened, so it is made again rather than taken back.
        if (!published) return after(backoff_, [this] { commit(); });
        log::info("rolled out {} to {} members", artifact_.hash, targets_.size());
        done_(values_of(reports_));
      });
}

void Rollout::revert(const Error& cause) {
  failure_ = {Code::unavailable, "the rollout failed: " + cause.message};
  log::warning("{}", failure_.message);
  withdraw();
}

void Rollout::withdraw() {
  publish(withdraw_trials, [this](const Result<>& published) {
    published ? wait(Stage::reverting) : after(backoff_, [this] { withdraw(); });
  });
}

}  // namespace weir
