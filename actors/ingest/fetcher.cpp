#include "actors/ingest/fetcher.hpp"

namespace weir {
namespace {

constexpr uint64_t window_bytes = 4 * mib;

}  // namespace

template <class Work, class Handler>
void Fetcher::with_source(Work work, Handler then) const {
  offload(
      [lazy = source_, work = std::move(work)]() mutable {
        if (!lazy->source) lazy->source = lazy->make();
        return work(*lazy->source);
      },
      std::move(then));
}

Fetcher::Fetcher(Context& context, Settings settings)
    : Actor(context),
      settings_(std::move(settings)),
      source_(std::make_shared<LazySource>(LazySource{settings_.make_source})),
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
            if (sealed.on_stored) offload(sealed.on_stored, [] {});
          },
          [this] {
            probe().set_backlog({unstored_events_, outbox_.bytes()});
            if (std::exchange(waiting_for_credit_, false)) fetch();
          }) {}

Fetcher::~Fetcher() {
  offload([lazy = source_] { lazy->source.reset(); });
}

void Fetcher::describe(Reply<Details> done) const {
  with_source([done = std::move(done)](Source& source) mutable { done(source.inspect()); }, [] {});
}

void Fetcher::boot(Reply<> done) {
  if (!settings_.awaited) done({});
  restore(std::move(done));
}

void Fetcher::restore(Reply<> done) {
  settings_.queue.tell(
      &protocol::Queue::checkpoints, settings_.checkpoint_prefix,
      reply<std::vector<Checkpoint>>(
          [this, done = std::move(done)](Result<std::vector<Checkpoint>> found) mutable {
            if (!found) return on_restored(fail(found.error()), std::move(done));
            for (Checkpoint& checkpoint : *found)
              checkpoint.key.erase(0, settings_.checkpoint_prefix.size());
            with_source([kept = std::move(*found)](Source& source) { return source.restore(kept); },
                        [this, done = std::move(done)](const Result<>& restored) mutable {
                          on_restored(restored, std::move(done));
                        });
          }));
}

void Fetcher::on_restored(const Result<>& restored, Reply<> done) {
  if (restored) {
    probe().unstuck();
    return fetch(std::move(done));
  }
  done({});
  if (restored.error().code != Code::interrupted) probe().stuck(restored.error());
  after(backoff_.next(runtime().random()), [this] { restore({}); });
}

void Fetcher::fetch(Reply<> done) {
  if (fetching_) return;
  waiting_for_credit_ = credit_.available() == 0;
  if (draining_ || waiting_for_credit_) return done({});
  fetching_ = true;
  with_source(
      [&clock = runtime()](Source& source) { return source.fetch(clock.now(), clock.wall()); },
      [this, done = std::move(done)](Source::Fetched fetched) mutable {
        fetching_ = false;
        on_fetched(std::move(fetched));
        done({});
      });
}

void Fetcher::on_fetched(Source::Fetched fetched) {
  probe().discarded(fetched.skipped);
  for (const Error& complaint : fetched.complaints) probe().error(complaint);
  if (!fetched.note.empty()) probe().note(std::move(fetched.note));
  if (fetched.problem) probe().stuck(*fetched.problem);
  if (std::exchange(source_stuck_, fetched.problem.has_value()) && !source_stuck_) {
    probe().unstuck();
  }
  const bool more = fetched.more;
  if (fetched.events || !fetched.checkpoints.empty()) store(std::move(fetched));
  more ? fetch() : alarm_.ring_by(now() + settings_.interval);
}

void Fetcher::store(Source::Fetched fetched) {
  for (Checkpoint& checkpoint : fetched.checkpoints) {
    checkpoint.key.insert(0, settings_.checkpoint_prefix);
  }
  const PayloadPtr events = fetched.events ? fetched.events : PayloadBuilder().finish();
  Append request =
      sealer_.seal({{}, nullptr, events, fetched.partition_key, std::move(fetched.checkpoints)},
                   {{producer_, next_sequence_, 0, events->count()}});
  next_sequence_ += events->count();
  unstored_events_ += request.batch->count();
  const uint64_t weight = request.batch->weight();
  outbox_.push({std::move(request), credit_.take(weight), std::move(fetched.on_stored)}, weight);
  probe().set_backlog({unstored_events_, outbox_.bytes()});
}

void Fetcher::drain(Instant deadline, Reply<> done) {
  draining_ = true;
  finish_while([this] { return fetching_ || !outbox_.empty(); }, 300ms, deadline, std::move(done));
}

ActorSpec fetcher_spec(const Fetcher::Settings& settings, std::string fingerprint) {
  return {.name = "fetcher",
          .kind = "fetcher",
          .fingerprint = std::move(fingerprint),
          .factory = factory_of<Fetcher>(settings)};
}

}  // namespace weir
