#include "actors/ingest/assembler.hpp"

#include <map>

#include "actors/runtime/outbox.hpp"
#include "messages/codecs/batch.hpp"
#include "messages/protocols/packing.hpp"

namespace weir {
namespace {

constexpr Duration tick = 100ms;
constexpr size_t most_producers = 256;
constexpr const char* seen_key = "seen";

class Assembler final : public Actor, public protocol::Queue {
 public:
  Assembler(Context& context, AssemblerSettings settings)
      : Actor(context),
        settings_(std::move(settings)),
        filters_(settings_.filters()),
        outbox_(
            *this,
            [this](const Sealed& sealed, const Attempt& attempt, Reply<> done) {
              settings_.queue.tell(&protocol::Queue::append, sealed.request, attempt,
                                   std::move(done));
            },
            [](Sealed sealed) { sealed.done({}); }, [this] { progressed_ = true; }),
        // While the queue takes nothing, the rest of a record cannot come either.
        alarm_(*this,
               [this] { age(std::exchange(progressed_, false) || outbox_.empty() ? tick : 0s); }) {}

  void boot(Reply<> done) override {
    settings_.queue.tell(
        &protocol::Queue::checkpoints, prefix_,
        reply<std::vector<Checkpoint>>([this, done = std::move(done)](const auto& found) mutable {
          done({});
          if (!found) return after(tick, [this] { boot({}); });
          for (const Checkpoint& kept : *found) {
            const std::string key = kept.key.substr(prefix_.size());
            if (key == seen_key) {
              auto seen = unpack<decltype(seen_)>(kept.value.value_or(""));
              require(seen.has_value(), "the assembler reads the checkpoint that it has written");
              seen_ = std::move(*seen);
            } else if (key.starts_with(settings_.version)) {
              filters_.restore({key.substr(settings_.version.size()), kept.value});
            } else {
              outdated_.push_back({kept.key});
            }
          }
          alarm_.ring_by(now() + tick);
          for (auto tasks = std::exchange(postponed_, std::nullopt); Task & task : *tasks) task();
        }));
  }

  void drain(Instant deadline, Reply<> done) override {
    if (!postponed_) age(forever);
    finish_while([this] { return !outbox_.empty(); }, 300ms, deadline, std::move(done));
  }

  void append(Append request, Attempt attempt, Reply<> done) override {
    if (attempt.abandoned()) return;
    if (postponed_) {
      return postponed_->push_back([=, this, done = std::move(done)]() mutable {
        append(request, attempt, std::move(done));
      });
    }
    if (!request.stream.name.empty()) return store_elsewhere(request, std::move(done));
    // While the queue fails, the gatherer gets that error to pass on, rather than a long wait.
    if (outbox_.trouble()) return done(fail(*outbox_.trouble()));
    // The first copy of a repeat may not be stored yet, so an empty batch behind it gives the
    // answer.
    if (!note_if_new(*request.batch))
      return store({PayloadBuilder().finish()}, {}, std::move(done));
    probe().took(flow_of(*request.events));
    partition_key_ = request.partition_key;
    request.checkpoints.push_back({prefix_ + seen_key, pack(seen_)});
    store(filters_.run(request.events, 0, request.events->count(), runtime().wall()),
          std::move(request.checkpoints), std::move(done));
    age(0s);
  }

  void checkpoints(std::string prefix, Reply<std::vector<Checkpoint>> done) override {
    Reply<> flushed([queue = settings_.queue, prefix = std::move(prefix),
                     done = std::move(done)](const Result<>& stored) mutable {
      if (stored) queue.tell(&protocol::Queue::checkpoints, prefix, std::move(done));
    });
    outbox_.empty() ? flushed({}) : store({PayloadBuilder().finish()}, {}, std::move(flushed));
  }

 private:
  struct Sealed {
    Append request;
    Reply<> done;
  };

  struct Seen {
    Id producer;
    uint64_t next_sequence = 0;

    friend auto fields(Seen& it) { return std::tie(it.producer, it.next_sequence); }
  };

  /// The requests on their way to a stream other than the queue.
  struct SideStream {
    Attempt attempt;
    size_t unanswered = 0;
  };

  bool note_if_new(const Batch& batch) {
    if (batch.count() == 0) return true;
    const Run& last = batch.header().runs.back();
    const auto known = std::ranges::find(seen_, last.producer, &Seen::producer);
    if (known != seen_.end() && known->next_sequence >= last.first_sequence + last.span)
      return false;
    if (known != seen_.end()) seen_.erase(known);
    if (seen_.size() == most_producers) seen_.erase(seen_.begin());
    seen_.push_back({last.producer, last.first_sequence + last.span});
    return true;
  }

  void store(const FilterChain::Filtered& filtered, std::vector<Checkpoint> checkpoints,
             Reply<> done) {
    Append request = seal({}, filtered);
    request.checkpoints = std::exchange(outdated_, {});
    for (Checkpoint& checkpoint : checkpoints) request.checkpoints.push_back(std::move(checkpoint));
    for (Checkpoint& change : filters_.take_changes())
      request.checkpoints.push_back(
          {prefix_ + settings_.version + change.key, std::move(change.value)});
    const uint64_t weight = request.batch->weight();
    outbox_.push({std::move(request), std::move(done)}, weight);
  }

  /// Nothing is held back for another stream, since it could not be committed with the queue's
  /// state. So a refusal goes to the sender, and the filters forget what it will send again.
  void store_elsewhere(const Append& request, Reply<> done) {
    SideStream& side = side_streams_[request.stream];
    // The filters still count the refused events, which these may repeat.
    if (side.attempt.abandoned())
      return done(fail(Code::unavailable, "an earlier request for the stream was refused"));
    probe().took(flow_of(*request.events));
    partition_key_ = request.partition_key;
    const auto [known, fresh] = tenant_filters_.try_emplace(request.stream.tenant);
    FilterChain& filters = fresh ? known->second = settings_.filters() : known->second;
    ++side.unanswered;
    Reply<> settled =
        reply([this, stream = request.stream, undo = filters.start_undo()](const Result<>& stored) {
          if (!stored) {
            for (const auto& step : undo) step();
          }
          if (--side_streams_.at(stream).unanswered == 0) side_streams_.erase(stream);
        });
    // The answer does not pass through this actor: after a crash here, a repeat would count as new.
    const Gather<> all(Reply<Gather<>::Outcomes>(
        [settled = std::move(settled), done = std::move(done)](const auto& each) mutable {
          settled(each.and_then(first_failure));
          done(each.and_then(first_failure));
        }));
    // Straight to the queue, so that a full stream of one tenant's holds up no other's.
    const auto send = [&](const FilterChain::Filtered& filtered) {
      settings_.queue.tell(&protocol::Queue::append, seal(request.stream, filtered), side.attempt,
                           side.attempt.guard(all.reply()));
    };
    send(filters.run(request.events, 0, request.events->count(), runtime().wall()));
    if (filters.is_holding()) send(filters.age(forever, runtime().wall()));
    filters.take_changes();
  }

  Append seal(const StreamName& stream, const PayloadPtr& events, uint32_t removed) {
    uint64_t& next = next_sequences_[stream];
    const std::array run{
        Run{producer_.derive(stream.text()), next, events->count(), events->count() + removed}};
    next += run.front().span;
    return {stream, seal_batch(stream.tenant, run, *events), events, partition_key_};
  }

  /// With what the filters have routed, which stays with the stream's tenant.
  Append seal(const StreamName& stream, const FilterChain::Filtered& filtered) {
    probe().discarded(filtered.removed);
    probe().passed(flow_of(*filtered.events));
    probe().show(filtered.events);
    Append request = seal(stream, filtered.events, filtered.removed);
    for (const auto& [name, events] : filtered.routed)
      request.routed.push_back(seal(settings_.entrance({name, stream.tenant}), events, 0));
    return request;
  }

  void age(Duration time) {
    if (!filters_.is_holding()) return;
    const FilterChain::Filtered filtered = filters_.age(time, runtime().wall());
    if (filtered.events->count() + filtered.removed > 0) store(filtered, {}, {});
    alarm_.ring_by(now() + tick);
  }

  AssemblerSettings settings_;
  std::string prefix_ = settings_.pipe + "/parser/";
  FilterChain filters_;
  std::optional<std::vector<Task>> postponed_{std::in_place};  ///< Until its state is restored.
  std::vector<Checkpoint> outdated_;
  std::vector<Seen> seen_;  ///< The latest producer last.
  Id producer_ = runtime().random().id();
  std::map<StreamName, uint64_t> next_sequences_;
  std::map<std::string, FilterChain> tenant_filters_;  ///< Tenants share no filter's memory.
  std::map<StreamName, SideStream> side_streams_;
  uint64_t partition_key_ = 0;
  bool progressed_ = false;  ///< Whether a batch has been stored since the last tick.
  Outbox<Sealed> outbox_;
  Alarm alarm_;
};

}  // namespace

ActorFactory assembler_actor(const AssemblerSettings& settings) {
  return factory_of<Assembler>(settings);
}

}  // namespace weir
