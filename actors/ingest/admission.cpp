#include "actors/ingest/admission.hpp"

namespace weir {
namespace {

/// A smaller payload is better compressed together with others.
constexpr size_t least_alone_bytes = 32 * kib;
constexpr uint64_t request_overhead_bytes = 2 * kib;
constexpr size_t most_idle_lanes = 4096;

}  // namespace

Admission::Admission(const Actor& actor, MeshPtr mesh, const PipeBindings& bindings)
    : actor_(actor), mesh_(std::move(mesh)) {
  const Credit& intake = actor.runtime().memory().intake;
  for (const auto& binding : bindings)
    credits_.emplace(binding.get(), intake.window(intake.limit()));
}

Error Admission::busy() {
  return {Code::full, "the node is busy: its memory budget (node.memory) is in use"};
}

Result<> Admission::check_room(const PipeBinding& binding) const {
  if (credits_.at(&binding).available() > 0) return {};
  return fail(busy());
}

Admission::Key Admission::key_of(const Load& load, uint64_t peer) const {
  return {load.binding, load.stream, peer % mesh_->stores().partitions_of(load.stream)};
}

void Admission::admit(std::vector<Load> loads, std::string_view peer, Reply<> done) {
  Flow flow;
  std::vector<Credit::Grant> grants;
  for (const Load& load : loads) {
    const uint64_t before = flow.bytes;
    for (const PayloadPtr& events : load.events) flow += flow_of(*events);
    grants.push_back(credits_.at(load.binding).take(flow.bytes - before + request_overhead_bytes));
  }
  actor_.probe().took(flow);
  actor_.probe().set_backlog(in_flight_ += flow);
  const auto requests = mesh_->requests_in_flight;
  ++*requests;
  Reply<> counted(
      [requests, grants = std::move(grants),
       done = actor_.reply([this, flow, done = std::move(done)](const Result<>& stored) mutable {
         actor_.probe().set_backlog(in_flight_ -= flow);
         if (stored) actor_.probe().passed(flow);
         done(stored);
       })](const Result<>& stored) mutable {
        --*requests;
        done(stored);
      });
  // The sender will repeat a request that fails. So a stream that has been refusing goes first, and
  // the others are not given the same events over and over.
  const uint64_t hash = checksum(peer);
  const auto sound = std::stable_partition(loads.begin(), loads.end(), [&](const Load& load) {
    const auto lane = lanes_.find(key_of(load, hash));
    return lane != lanes_.end() && lane->second.failing;
  });
  if (sound == loads.begin() || sound == loads.end()) return push(loads, hash, std::move(counted));
  push({loads.begin(), sound}, hash,
       actor_.reply([this, hash, rest = std::vector(sound, loads.end()),
                     counted = std::move(counted)](const Result<>& stored) mutable {
         stored ? push(rest, hash, std::move(counted)) : counted(stored);
       }));
}

void Admission::push(const std::vector<Load>& loads, uint64_t peer, Reply<> done) {
  if (lanes_.size() > most_idle_lanes)
    std::erase_if(lanes_, [](const auto& entry) { return entry.second.unanswered == 0; });
  const Gather<> all(converting<Gather<>::Outcomes>(std::move(done), first_failure));
  for (const Load& load : loads) {
    const Key key = key_of(load, peer);
    Lane& lane = lanes_[key];
    // Once a part of a request is refused, the rest would only be stored twice.
    const Attempt attempt;
    for (const PayloadPtr& events : load.events) {
      actor_.probe().show(events);
      // An idle lane sends at once. Only small requests that come in one piece are gathered.
      const bool alone = lane.unanswered == 0 || load.events.size() > 1 ||
                         events->bytes().size() >= least_alone_bytes;
      if (alone || lane.gathered.full()) flush(key, lane);
      lane.waiting.push_back(all.reply());
      if (alone) {
        send(key, lane, events, attempt, std::exchange(lane.waiting, {}));
      } else {
        events->for_each([&](uint32_t /*index*/, const Event& event) { lane.gathered.add(event); });
      }
    }
  }
}

void Admission::flush(const Key& key, Lane& lane) {
  if (!lane.gathered.empty())
    send(key, lane, lane.gathered.finish(), Attempt(), std::exchange(lane.waiting, {}));
}

void Admission::send(const Key& key, Lane& lane, PayloadPtr events, const Attempt& attempt,
                     std::vector<Reply<>> waiting) {
  if (lane.producer == Id()) lane.producer = actor_.runtime().random().id();
  const StreamName& queue = key.binding->pipe.queue;
  const bool own = key.stream.name == queue.name && key.stream.tenant == queue.tenant;
  const StreamName stream = own ? queue : mesh_->entrance(key.stream);
  const uint64_t first = std::exchange(lane.next_sequence, lane.next_sequence + events->count());
  ++lane.unanswered;
  Reply<> done =
      actor_.reply([this, key, waiting = std::move(waiting)](const Result<>& stored) mutable {
        Lane& answered = lanes_.at(key);
        answered.failing = !stored;
        // Numbers that were never stored would leave a hole in the producer's record for good.
        if (!stored) answered.producer = Id();
        for (Reply<>& one : waiting) one(stored);
        if (--answered.unanswered == 0) flush(key, answered);
      });
  if (mesh_->stores().is_replicated(stream)) {
    done = Reply<>([shipper = mesh_->stores().shipper(), stream,
                    done = std::move(done)](const Result<>& stored) mutable {
      stored ? shipper.tell(&protocol::Shipper::confirm, stream, std::move(done)) : done(stored);
    });
  }
  key.binding->receiver.tell(
      &protocol::Receiver::offer,
      {std::move(events), lane.producer, first, key.partition, {}, own ? StreamName() : stream},
      attempt, std::move(done));
}

}  // namespace weir
