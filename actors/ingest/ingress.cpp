#include "actors/ingest/ingress.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "actors/io/arrival_budget.hpp"
#include "messages/base/text.hpp"
#include "messages/model/control/placement.hpp"

namespace weir {
namespace {

constexpr uint64_t request_overhead_bytes = 1 * kib;
constexpr size_t most_refusals_remembered = 4096;

Failure memory_in_use() {
  return fail(Code::full, "the node is busy: its memory budget (node.memory) is in use");
}

uint64_t memory_of(const std::vector<PayloadPtr>& payloads) {
  uint64_t bytes = request_overhead_bytes;
  for (const PayloadPtr& events : payloads) bytes += events ? events->memory_bytes() : 0;
  return bytes;
}

}  // namespace

StreamName Ingest::entrance(StreamName stream) const {
  const StreamPolicy policy = stores->policy(stream);
  if (policy.replicated) return {stream.name, stream.tenant, Tier::spool};
  const bool keeps =
      cluster.self.has_role("collector") &&
      placement::queue_owners(*cluster.topology.get(), stream, cluster.name()).empty();
  stream.tier = policy.queue.value_or(keeps || !cluster.clustered ? Tier::local : Tier::spool);
  return stream;
}

RequestEvents Ingress::new_events() const {
  // What a request says once, each of its events may repeat.
  constexpr uint64_t most_growth = 4;
  return {runtime_.wall(), rules_.max_event_bytes,
          most_growth * rules_.max_request_bytes + 1 * mib};
}

Result<std::vector<Ingress::Write>> Ingress::admit(const Client& client,
                                                   const Targets& targets) const {
  WEIR_LET(tenant, rules_.authorizer->tenant_for(client.credential, client.host));
  std::vector<Write> writes;
  Result<> allowed;
  for (const TargetPtr& target : targets) {
    const StreamName stream{target->queue.name, tenant};
    allowed = rules_.authorizer->check(client.credential, Right::publish, stream);
    if (allowed) writes.push_back({target, stream});
  }
  if (writes.empty()) WEIR_TRY(allowed);
  WEIR_TRY(check_room(targets));
  return writes;
}

Result<> Ingress::check_room(std::span<const TargetPtr> targets) const {
  if (stopping_) return fail(Code::unavailable, "the server is stopping");
  for (const TargetPtr& target : targets) {
    if (target->memory.available() == 0) return memory_in_use();
  }
  return {};
}

Result<> Ingress::spend(const std::string& tenant, uint64_t bytes) const {
  if (tenant == default_tenant) return {};
  const auto tenants = node_.identity.tenants.get();
  const auto found = tenants->find(tenant);
  const uint64_t quota = found == tenants->end() ? 0 : found->second.quota.bytes_per_second;
  if (quota == 0) return {};
  const auto rate = static_cast<double>(quota);
  const std::lock_guard lock(node_.rates->mutex);
  const Instant now = runtime_.now();  // Under the lock, so that it never runs backwards.
  auto& [left, filled_at] =
      node_.rates->buckets.try_emplace(tenant, TenantRates::Bucket{rate, now}).first->second;
  left = std::min(rate, left + rate * to_seconds(now - filled_at));
  filled_at = now;
  if (left <= 0)
    return fail(Code::full, "tenant {} is over its rate quota of {}/s", quote(tenant),
                format_size(quota));
  // A call may be larger than a second's worth, so it may run into debt.
  left -= static_cast<double>(bytes);
  return {};
}

Result<Credit::Grant> Ingress::hold(uint64_t bytes) const {
  if (bytes > ArrivalBudget::own_bytes && held_.available() == 0) return memory_in_use();
  return held_.take(bytes);
}

void Ingress::store(const Client& client, const Targets& targets, RequestEvents& events,
                    Reply<> done) {
  // Again, since other workers may have used up the room while this request was being decoded.
  auto writes = admit(client, targets);
  const Result<> allowed = writes.and_then(
      [&](const auto& routed) { return spend(routed.front().stream.tenant, events.size()); });
  if (!allowed) return done(allowed);
  if (events.rejected() > 0) {
    probe().discarded(events.rejected());
    probe().error({Code::invalid, fmt::format("rejected {} events from {}: {}", events.rejected(),
                                              client.peer, events.reason())});
  }
  const std::vector<PayloadPtr> payloads = events.take();
  for (Write& write : *writes) write.events = payloads;
  submit(std::move(*writes), client.peer, std::move(done));
}

void Ingress::submit(std::vector<Write> writes, std::string_view peer, Reply<> done) {
  std::erase_if(writes, [](const Write& write) { return write.events.empty(); });
  Flow flow;
  std::vector<Credit::Grant> grants;
  for (const Write& write : writes) {
    for (const PayloadPtr& events : write.events) {
      flow += flow_of(*events);
      probe().show(events);
    }
    grants.push_back(write.target->memory.take(memory_of(write.events)));
  }
  done = track(flow, std::move(grants), std::move(done));
  // The client will repeat a request that fails. So a stream that has been refusing goes first, and
  // the others are not given the same events over and over.
  const uint64_t connection = checksum(peer);
  std::vector<Write> doubtful;
  std::vector<Write> sound;
  for (const std::lock_guard lock(mutex_); Write & write : writes) {
    const bool refuses = !refusing_.empty() && refusing_.contains(partition_of(write, connection));
    (refuses ? doubtful : sound).push_back(std::move(write));
  }
  if (doubtful.empty()) return send(std::move(sound), connection, std::move(done));
  send(std::move(doubtful), connection,
       Reply<>([self = shared_from_this(), sound = std::move(sound), connection,
                done = std::move(done)](const Result<>& stored) mutable {
         stored ? self->send(std::move(sound), connection, std::move(done)) : done(stored);
       }));
}

Ingress::Partition Ingress::partition_of(const Write& write, uint64_t connection) const {
  return {write.target.get(), write.stream,
          connection % node_.stores->policy(write.stream).partitions};
}

void Ingress::send(std::vector<Write> writes, uint64_t connection, Reply<> done) {
  const Gather<> all(converting<Gather<>::Outcomes>(std::move(done), first_failure));
  for (Write& write : writes) {
    const Partition partition = partition_of(write, connection);
    const StreamName& queue = write.target->queue;
    const bool own = write.stream.name == queue.name && write.stream.tenant == queue.tenant;
    const StreamName stream = own ? queue : node_.entrance(write.stream);
    Reply<> noted(
        [self = shared_from_this(), partition, done = all.reply()](const Result<>& stored) mutable {
          std::unique_lock lock(self->mutex_);
          if (self->refusing_.size() > most_refusals_remembered) self->refusing_.clear();
          self->refusing_.erase(partition);
          if (!stored) self->refusing_.insert(partition);
          lock.unlock();
          done(stored);
        });
    write.target->receiver.tell(
        &protocol::Receiver::submit,
        {.events = std::move(write.events),
         .partition = std::get<uint64_t>(partition),
         .connection = connection,
         .stream = own ? StreamName() : stream,
         .spool = node_.stores->policy(stream).replicated ? stream : StreamName()},
        Attempt(), std::move(noted));
  }
}

void Ingress::submit(const IngestTarget& target, Submission submission, Flow flow, Attempt attempt,
                     Reply<> done) {
  const StreamPolicy policy = node_.stores->policy(submission.stream);
  submission.partition = submission.connection % policy.partitions;
  if (policy.replicated) submission.spool = submission.stream;
  std::vector<Credit::Grant> grants;
  grants.push_back(target.memory.take(memory_of(submission.events) +
                                      (submission.batch ? submission.batch->bytes().size() : 0)));
  target.receiver.tell(&protocol::Receiver::submit, std::move(submission), std::move(attempt),
                       track(flow, std::move(grants), std::move(done)));
}

Reply<> Ingress::track(Flow flow, std::vector<Credit::Grant> grants, Reply<> done) {
  ++unanswered_;
  ++*node_.requests_in_flight;
  probe().took(flow);
  const std::lock_guard lock(mutex_);
  probe().set_backlog(in_flight_ += flow);
  return Reply<>([self = shared_from_this(), flow, grants = std::move(grants),
                  done = std::move(done)](const Result<>& stored) mutable {
    grants.clear();
    --*self->node_.requests_in_flight;
    if (stored) self->probe().passed(flow);
    std::unique_lock counting(self->mutex_);
    self->probe().set_backlog(self->in_flight_ -= flow);
    counting.unlock();
    done(stored);
    // Only now, so that a server that stops has given its answers.
    --self->unanswered_;
  });
}

void Ingress::note_refusal(const std::string& peer, const Error& cause) const {
  if (cause.code != Code::interrupted)
    probe().error(cause.within("refused a request from " + peer));
}

}  // namespace weir
