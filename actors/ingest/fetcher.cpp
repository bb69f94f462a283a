#include "actors/ingest/fetcher.hpp"

namespace weir {
namespace {

constexpr uint64_t window_bytes = 4 * mib;

}  // namespace

Fetcher::Fetcher(Context& context, Settings settings)
    : Actor(context),
      settings_(std::move(settings)),
      source_(settings_.make_source()),
      sealer_(settings_.filters, *this),
      credit_(runtime().memory().intake.window(window_bytes)),
      producer_(runtime().random().id()),
      outbox_(
          *this,
          [this](const Sealed& sealed, const Attempt& attempt, Reply<> done) {
            settings_.queue.tell(&protocol::Queue::append, sealed.request, attempt,
                                 std::move(done));
          },
          [this](const Sealed& sealed) {
            unstored_events_ -= sealed.request.batch->count();
            if (sealed.on_stored) sealed.on_stored();
          },
          [this] {
            probe().set_backlog({unstored_events_, outbox_.bytes()});
            if (std::exchange(waiting_for_credit_, false)) fetch();
          }) {}

void Fetcher::boot(Reply<> done) {
  if (!settings_.awaited) done({});
  restore(std::move(done));
}

void Fetcher::restore(Reply<> done) {
  settings_.queue.tell(
      &protocol::Queue::checkpoints, settings_.checkpoint_prefix,
      reply<std::vector<Checkpoint>>(
          [this, done = std::move(done)](Result<std::vector<Checkpoint>> found) mutable {
            const Result<> restored = found.and_then([&](std::vector<Checkpoint>& checkpoints) {
              for (Checkpoint& checkpoint : checkpoints)
                checkpoint.key.erase(0, settings_.checkpoint_prefix.size());
              return source_->restore(checkpoints);
            });
            if (!restored) {
              done({});
              if (restored.error().code != Code::interrupted) probe().stuck(restored.error());
              return after(backoff_.next(runtime().random()), [this] { restore({}); });
            }
            probe().unstuck();
            fetch();
            done({});
          }));
}

void Fetcher::fetch() {
  waiting_for_credit_ = credit_.available() == 0;
  if (draining_ || waiting_for_credit_) return;
  Source::Harvest harvest = source_->fetch(now(), runtime().wall());
  probe().discarded(harvest.skipped);
  for (const Error& complaint : harvest.complaints) probe().error(complaint);
  if (!harvest.note.empty()) probe().note(std::move(harvest.note));
  if (harvest.problem) probe().stuck(*harvest.problem);
  if (std::exchange(source_stuck_, harvest.problem.has_value()) && !source_stuck_) {
    probe().unstuck();
  }
  if (harvest.more) {
    defer([this] { fetch(); });
  } else {
    alarm_.ring_by(now() + settings_.interval);
  }
  if (harvest.events || !harvest.checkpoints.empty()) store(std::move(harvest));
}

void Fetcher::store(Source::Harvest harvest) {
  for (Checkpoint& checkpoint : harvest.checkpoints) {
    checkpoint.key.insert(0, settings_.checkpoint_prefix);
  }
  const PayloadPtr events = harvest.events ? harvest.events : PayloadBuilder().finish();
  Append request =
      sealer_.seal({{}, nullptr, events, harvest.partition_key, std::move(harvest.checkpoints)},
                   {{producer_, next_sequence_, 0, events->count()}});
  next_sequence_ += events->count();
  unstored_events_ += request.batch->count();
  const uint64_t weight = request.batch->weight();
  outbox_.push({std::move(request), credit_.take(weight), std::move(harvest.on_stored)}, weight);
  probe().set_backlog({unstored_events_, outbox_.bytes()});
}

void Fetcher::drain(Instant deadline, Reply<> done) {
  draining_ = true;
  finish_while([this] { return !outbox_.empty(); }, 300ms, deadline, std::move(done));
}

ActorSpec fetcher_spec(const Fetcher::Settings& settings, std::string fingerprint) {
  return {.name = "fetcher",
          .kind = "fetcher",
          .fingerprint = std::move(fingerprint),
          .factory = factory_of<Fetcher>(settings),
          .blocking = true};
}

}  // namespace weir
