#include "actors/ingest/group_commit.hpp"

#include <algorithm>

namespace weir {
namespace {

using GroupState = CommitGroup::State;

/// A smaller payload is better compressed together with others.
constexpr size_t least_alone_bytes = 32 * kib;
constexpr size_t most_gathered = 4096;

bool is_small(const Submission& one) {
  return !one.alone && !one.batch && one.events.size() == 1 &&
         one.events.front()->bytes().size() < least_alone_bytes;
}

}  // namespace

std::vector<CommitGroup::Draft> CommitGroup::drafts() const {
  const Submission& first = submissions.front();
  if (first.batch) return {{{first.stream, first.batch, first.events.front(), first.partition}}};
  std::vector<Draft> all;
  if (submissions.size() == 1) {
    for (uint64_t next = first.first_sequence; const PayloadPtr& events : first.events) {
      const Run run{first.producer, std::exchange(next, next + events->count()), 0,
                    events->count()};
      all.push_back({{first.stream, nullptr, events, first.partition}, {run}});
    }
    return all;
  }
  PayloadBuilder joined;
  joined.make_room(bytes);
  std::vector<Run> runs;
  for (const Submission& one : submissions) {
    runs.push_back({one.producer, one.first_sequence, 0, one.events.front()->count()});
    one.events.front()->for_each(
        [&](uint32_t /*index*/, const Event& event) { joined.add(event); });
  }
  all.push_back({{first.stream, nullptr, joined.finish(), first.partition}, std::move(runs)});
  return all;
}

void CommitGroup::answer(const Result<>& outcome) {
  for (Reply<>& done : replies) done(outcome);
}

void GroupCommit::add(Submission submission, Attempt attempt, Reply<> done) {
  const bool gathers = is_small(submission);
  if (gathers) {
    waiting_bytes_ += submission.events.front()->bytes().size();
    waiting_unpacked_bytes_ += submission.events.front()->unpacked_bytes();
  } else {
    flush();
  }
  waiting_.push_back({std::move(submission), std::move(attempt), std::move(done)});
  if (!gathers || open_.empty() || waiting_.size() == most_gathered ||
      waiting_bytes_ >= Payload::target_bytes ||
      waiting_unpacked_bytes_ >= 16 * Payload::target_bytes)
    flush();
}

void GroupCommit::flush() {
  if (waiting_.empty()) return;
  auto group = std::make_shared<CommitGroup>();
  for (auto& [submission, attempt, done] : std::exchange(waiting_, {})) {
    if (attempt.abandoned()) continue;
    uint64_t count = 0;
    for (const PayloadPtr& events : submission.events) {
      if (submission.batch) break;
      count += events->count();
      group->bytes += events->bytes().size();
    }
    if (submission.producer == Id()) {
      if (producer_ == Id()) producer_ = random_.id();
      submission.producer = producer_;
      submission.first_sequence = std::exchange(next_sequence_, next_sequence_ + count);
    }
    if (!submission.spool.name.empty()) group->spool = submission.spool;
    group->submissions.push_back(std::move(submission));
    group->attempts.push_back(std::move(attempt));
    group->replies.push_back(std::move(done));
  }
  waiting_bytes_ = waiting_unpacked_bytes_ = 0;
  if (!group->replies.empty()) open_.push_back(std::move(group));
}

CommitGroupPtr GroupCommit::next_to_seal() {
  if (open_.empty() || open_.back()->state != GroupState::closed) return nullptr;
  const auto next = std::ranges::find(open_, GroupState::closed, &CommitGroup::state);
  (*next)->state = GroupState::sealing;
  return *next;
}

CommitGroupPtr GroupCommit::next_to_send() {
  for (const CommitGroupPtr& group : open_) {
    if (group->state == GroupState::sent) continue;
    if (group->state != GroupState::sealed || attempt_.abandoned()) break;
    group->state = GroupState::sent;
    return group;
  }
  return nullptr;
}

bool GroupCommit::finish(const CommitGroupPtr& group, const Result<>& outcome) {
  const bool interrupted = !outcome && outcome.error().code == Code::interrupted;
  if (group->refusal) {
    // Another's bad batch is no reason for these clients to give up.
    const bool passes_on = interrupted && group->refusal->remedy() == Remedy::retry;
    if (!outcome) group->answer(fail(passes_on ? *group->refusal : outcome.error()));
    return false;
  }
  if (interrupted) {
    group->state = GroupState::interrupted;
  } else {
    open_.erase(std::ranges::find(open_, group));
  }
  if (!outcome && !interrupted) {
    group->answer(outcome);
    give_up(outcome.error());
  }
  if (open_.empty()) flush();
  return has(GroupState::interrupted) && !has(GroupState::sent);
}

void GroupCommit::retry() {
  attempt_ = Attempt();
  for (const CommitGroupPtr& group : open_) {
    if (group->state == GroupState::interrupted) group->state = GroupState::sealed;
  }
}

/// Those that are on their way may yet fail, so nothing of their attempts may follow them.
void GroupCommit::give_up(const Error& cause) {
  for (const CommitGroupPtr& group : std::exchange(open_, {})) {
    for (const Attempt& attempt : group->attempts) attempt.abandon();
    group->refusal = cause;
    if (group->state != GroupState::sent) finish(group, fail(Code::interrupted, "interrupted"));
  }
  attempt_ = Attempt();
  // Numbers that were never stored would leave a hole in the producer's record for good.
  producer_ = Id();
  next_sequence_ = 0;
}

bool GroupCommit::has(GroupState state) const {
  return std::ranges::find(open_, state, &CommitGroup::state) != open_.end();
}

bool GroupCommit::has_unsent() const {
  return !waiting_.empty() || std::ranges::any_of(open_, [](const CommitGroupPtr& group) {
    return group->state != GroupState::sent;
  });
}

}  // namespace weir
