#include "actors/ingest/receiver.hpp"

#include <algorithm>

namespace weir {
namespace {

/// Less is compressed sooner than a worker could be woken.
constexpr uint64_t least_for_worker_bytes = 16 * kib;
/// An idle partition is remembered for its producer, since each new one costs the store a record.
constexpr size_t most_idle_partitions = 4096;
constexpr Duration retry_pause = 20ms;

void seal_group(CommitGroup& group, BatchSealer& sealer) {
  std::vector<Append> appends;
  for (auto& [request, runs] : group.drafts())
    appends.push_back(request.batch ? std::move(request)
                                    : sealer.seal(std::move(request), std::move(runs)));
  group.appends = std::move(appends);
  group.submissions = {};
}

}  // namespace

GroupCommit& Receiver::commit_of(const Key& key) {
  return commits_.try_emplace(key, runtime().random()).first->second;
}

void Receiver::submit(Submission submission, Attempt attempt, Reply<> done) {
  ++submissions_;
  if (const BatchPtr& batch = submission.batch) {
    probe().took({batch->count(), batch->header().inflated_bytes});
    probe().passed({batch->count(), batch->header().inflated_bytes});
    if (submission.events.front()) probe().show(submission.events.front());
  }
  const Key key{submission.stream, submission.partition};
  commit_of(key).add(std::move(submission), std::move(attempt), std::move(done));
  advance(key);
}

void Receiver::advance(const Key& key) {
  GroupCommit& commit = commit_of(key);
  if (draining_) commit.flush();
  while (const CommitGroupPtr group = commit.next_to_seal()) seal(key, group);
  while (const CommitGroupPtr group = commit.next_to_send()) send(key, group, commit.attempt());
  if (commit.is_idle() && commits_.size() > most_idle_partitions) commits_.erase(key);
}

void Receiver::seal(const Key& key, const CommitGroupPtr& group) {
  ++groups_;
  const auto finish = [this, group] {
    // Also if a worker has failed at it, so that a fault in the filters is this pipe's.
    if (group->appends.empty()) seal_group(*group, *sealer_);
    group->state = CommitGroup::State::sealed;
  };
  // With only one connection, a worker would add two messages a batch and no parallelism.
  const uint64_t connection = group->submissions.back().connection;
  const bool is_lone = std::exchange(last_connection_, connection) == connection;
  if (is_lone || draining_ || group->bytes < least_for_worker_bytes) return finish();
  settings_.workers->run(
      settings_.workers->pick(), [group, sealer = sealer_] { seal_group(*group, *sealer); },
      reply([this, key, finish](const Result<>&) {
        finish();
        advance(key);
      }));
}

void Receiver::send(const Key& key, const CommitGroupPtr& group, const Attempt& attempt) {
  Reply<> done([group, then = reply([this, key, group](const Result<>& outcome) {
                         if (commit_of(key).finish(group, outcome)) {
                           after(retry_pause, [this, key] {
                             commit_of(key).retry();
                             advance(key);
                           });
                         }
                         advance(key);
                       })](const Result<>& outcome) mutable {
    if (outcome) group->answer({});
    then(outcome);
  });
  if (!group->spool.name.empty()) {
    done = Reply<>([shipper = settings_.shipper, spool = group->spool,
                    done = attempt.guard(std::move(done))](const Result<>& stored) mutable {
      stored ? shipper.tell(&protocol::Shipper::confirm, spool, std::move(done)) : done(stored);
    });
  }
  const Gather<> all(converting<Gather<>::Outcomes>(std::move(done), first_failure));
  for (const Append& request : group->appends)
    settings_.append(request, attempt, attempt.guard(all.reply()));
}

void Receiver::drain(Instant deadline, Reply<> done) {
  draining_ = true;
  for (auto at = commits_.begin(); at != commits_.end();) advance(Key((at++)->first));
  const auto has_unsent = [](const auto& entry) { return entry.second.has_unsent(); };
  finish_while([this, has_unsent] { return std::ranges::any_of(commits_, has_unsent); }, 300ms,
               deadline, std::move(done));
}

Details Receiver::inspect() const {
  return {{"submissions", std::to_string(submissions_)}, {"groups", std::to_string(groups_)}};
}

ActorSpec receiver_spec(const Ingest& node, FilterChainFactory filters,
                        Ref<protocol::Queue> queue) {
  const auto append = [queue = std::move(queue)](Append request, Attempt attempt, Reply<> done) {
    queue.tell(&protocol::Queue::append, std::move(request), std::move(attempt), std::move(done));
  };
  return {.name = "receiver",
          .kind = "receiver",
          .factory = factory_of<Receiver>(
              Receiver::Settings{std::move(filters), append, node.shipper, node.workers})};
}

ActorSpec ingest_spec(const Ingest& node) {
  const auto append = [stores = node.stores](Append request, Attempt attempt, Reply<> done) {
    const Ref<protocol::Streams> store = stores->of(request.stream);
    store.tell(&protocol::Streams::append, std::move(request), std::move(attempt), std::move(done));
  };
  const Receiver::Settings rpc{[] { return FilterChain(); }, append, node.shipper, node.workers};
  std::vector<ActorSpec> children = node.workers->specs();
  children.insert(
      children.begin(),
      {.name = "rpc", .kind = "receiver", .plugin = "rpc", .factory = factory_of<Receiver>(rpc)});
  return {.name = "ingest", .kind = "supervisor", .children = std::move(children)};
}

}  // namespace weir
