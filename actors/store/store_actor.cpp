#include "actors/store/store_actor.hpp"

#include "persistence/state/state_store.hpp"

namespace weir {
namespace {

using streams::Storage;

constexpr Duration maintenance_interval = 1s;

template <class T>
void answer_on_commit(StoreWorker& worker, Result<T> staged, Reply<T> done) {
  const Result<> outcome = staged.map([](const auto&...) {});
  worker.answer_on_commit(outcome,
                          converting<void>(std::move(done), [staged = std::move(staged)]() mutable {
                            return std::move(staged);
                          }));
}

template <class T, class Work>
void commit_alone(StoreWorker& worker, Reply<T> done, const Work& work) {
  worker.commit();
  Storage& storage = worker.storage();
  const uint64_t moves = storage.journal.log_moves();
  Result<T> staged = work(storage, worker.wall());
  if (storage.journal.has_staged()) worker.note_cursor_change();
  answer_on_commit(worker, std::move(staged), std::move(done));
  worker.commit();
  if (storage.journal.log_moves() != moves) worker.take_inventory();
}

Result<> check_unsealed(StoreWorker& worker, bool sealed) {
  if (!sealed) return {};
  // What was taken is acknowledged first, or it would be sent to another node as well.
  worker.commit();
  return fail(Code::unavailable, "the node is draining, and takes no more events");
}

}  // namespace

StoreActor::StoreActor(Context& context, Settings settings)
    : Actor(context),
      settings_(std::move(settings)),
      worker_(std::make_shared<StoreWorker>(*this, runtime().directory().at(context.cell().path()),
                                            settings_.backend, settings_.inventory)) {}

template <class T, class Work>
void StoreActor::stage(Reply<T> done, Work work) {
  worker_->post([done = std::move(done), work = std::move(work)](StoreWorker& worker) mutable {
    answer_on_commit(worker, work(worker.storage(), worker.wall()), std::move(done));
  });
}

template <class T, class Work>
void StoreActor::change_alone(Reply<T> done, Work work) {
  worker_->post([done = std::move(done), work = std::move(work)](StoreWorker& worker) mutable {
    commit_alone(worker, std::move(done), work);
  });
}

template <class T, class Work>
void StoreActor::query(Reply<T> done, Work work) {
  worker_->post([done = std::move(done), work = std::move(work)](StoreWorker& worker) mutable {
    worker.commit();
    done(worker.mending([&]() -> Result<T> { return work(worker.storage()); }));
  });
}

void StoreActor::boot(Reply<> done) {
  // A predecessor may have died with changes staged, or half staged.
  worker_->post([](StoreWorker& worker) { std::ignore = worker.storage().journal.roll_back(); });
  settings_.config.follow(*this, [this] { configure(); });
  settings_.quotas.follow(*this, [this] { configure(); });
  settings_.merged.follow(*this, [this] { configure(); });
  configure();
  maintain();
  worker_->post([done = std::move(done)](StoreWorker&) mutable { done({}); });
}

void StoreActor::configure() {
  streams::Rules rules{settings_.config.get()->policies, *settings_.quotas.get(),
                       *settings_.merged.get()};
  worker_->post([rules = std::move(rules)](StoreWorker& worker) {
    commit_alone(worker, Reply<>(), [&](Storage& storage, Timestamp) {
      storage.retention.forget_refusals();
      return storage.catalog.configure(rules);
    });
    worker.take_inventory();
  });
}

void StoreActor::maintain() {
  // The timer is set afterwards, so that rounds do not pile up behind a repair.
  Task again = later([this] { after(maintenance_interval, [this] { maintain(); }); });
  worker_->post([again = std::move(again)](StoreWorker& worker) mutable {
    worker.maintain();
    again();
  });
  expire_reads();
}

void StoreActor::expire_reads() {
  auto set_alarm = reply<Instant>([this](const Result<Instant>& next) {
    if (next && *next != Instant::max()) read_alarm_.ring_by(*next);
  });
  worker_->post([set_alarm = std::move(set_alarm)](StoreWorker& worker) mutable {
    set_alarm(worker.expire_reads());
  });
}

void StoreActor::append(Append request, Attempt attempt, Reply<> done) {
  worker_->post([request = std::move(request), attempt = std::move(attempt), done = std::move(done),
                 sealed = *settings_.sealed.get()](StoreWorker& worker) mutable {
    if (attempt.abandoned()) return;
    // A primary goes on merging while it drains, until another is promoted.
    const bool is_input =
        !is_control(request.stream) && !(sealed && request.stream.tier == Tier::merged);
    const Result<> staged = check_unsealed(worker, sealed && is_input).and_then([&] {
      return worker.storage().appender.append(request, worker.wall());
    });
    if (!staged || !is_input) return worker.answer_on_commit(staged, std::move(done));
    const Flow flow{request.batch->count(), request.batch->bytes().size()};
    worker.probe().took(flow);
    if (request.events && request.stream.tenant == default_tenant)
      worker.probe().show(request.events, 0, request.events->count(), request.stream.name);
    worker.answer_on_commit(staged, std::move(done), flow);
  });
}

void StoreActor::read(Read request, Duration wait, Attempt attempt, Reply<Chunk> done) {
  const Instant deadline = wait < forever ? now() + wait : Instant::max();
  if (wait > Duration::zero() && wait < forever) read_alarm_.ring_by(deadline);
  StoreWorker::PendingRead pending{std::move(request), deadline, std::move(attempt),
                                   std::move(done)};
  worker_->post([pending = std::move(pending)](StoreWorker& worker) mutable {
    worker.read(std::move(pending));
  });
}

void StoreActor::locate(StreamName stream, std::optional<Start> start, std::string group,
                        Reply<Located> done) {
  query(std::move(done),
        [=](Storage& storage) { return storage.reader.locate(stream, start, group); });
}

void StoreActor::open_cursor(CursorName name, CursorMode mode, Start start, Reply<> done) {
  worker_->post([=, done = std::move(done)](StoreWorker& worker) mutable {
    if (start.at != Start::At::earliest) worker.commit();
    worker.note_cursor_change();
    worker.answer_on_commit(worker.storage().cursors.open(name, mode, start), std::move(done));
  });
}

void StoreActor::watch_cursor(CursorName name, uint64_t seen, Attempt attempt,
                              Reply<CursorSet> done) {
  worker_->post([=, done = std::move(done)](StoreWorker& worker) mutable {
    worker.watch({name, seen, attempt, std::move(done)});
  });
}

void StoreActor::advance(Advance request, Reply<> done) {
  stage(std::move(done), [request = std::move(request)](Storage& storage, Timestamp now) {
    return storage.cursors.advance(request, now);
  });
}

void StoreActor::commit_group(CursorName name, std::vector<Position> positions, Reply<> done) {
  stage(std::move(done), [=](Storage& storage, Timestamp now) {
    return storage.groups.commit(name, positions, now);
  });
}

void StoreActor::checkpoints(StreamName stream, std::string prefix,
                             Reply<std::vector<Checkpoint>> done) {
  query(std::move(done),
        [=](Storage& storage) { return storage.journal.checkpoints(stream, prefix); });
}

void StoreActor::dedup_horizon(StreamName stream, Reply<Duration> done) {
  query(std::move(done),
        [=](Storage& storage) { return storage.catalog.dedup_horizon_of(stream); });
}

void StoreActor::hold(CursorName name, std::vector<Position> positions, Reply<> done) {
  change_alone(std::move(done), [=](Storage& storage, Timestamp) {
    return storage.cursors.place(name, CursorMode::hold, positions);
  });
}

void StoreActor::release(CursorName name, Reply<> done) {
  change_alone(std::move(done), [=](Storage& storage, Timestamp) {
    return storage.cursors.edit(name, {CursorEdit::Action::remove}).map([](uint64_t) {});
  });
}

void StoreActor::rewind(CursorName name, Position to, Reply<uint64_t> done) {
  change_alone(std::move(done),
               [=](Storage& storage, Timestamp) { return storage.cursors.rewind(name, to); });
}

void StoreActor::rewind_to(CursorName name, std::string other, Reply<uint64_t> done) {
  change_alone(std::move(done),
               [=](Storage& storage, Timestamp) { return storage.cursors.rewind_to(name, other); });
}

void StoreActor::start_group(CursorName name, std::vector<Position> positions, Reply<> done) {
  change_alone(std::move(done),
               [=](Storage& storage, Timestamp) { return storage.groups.start(name, positions); });
}

void StoreActor::settle(CursorName name, std::vector<Stretch> stretches,
                        std::optional<Cursor> original, Reply<Cursor> done) {
  stage(std::move(done), [=](Storage& storage, Timestamp now) {
    return storage.groups.settle(name, stretches, original, now);
  });
}

void StoreActor::stream_state(StreamName stream, Reply<StreamState> done) {
  query(std::move(done), [=](Storage& storage) { return storage.replicas.state(stream); });
}

void StoreActor::become_primary(StreamName merged, uint64_t epoch, std::vector<std::string> mirrors,
                                Reply<StreamState> done) {
  change_alone(std::move(done), [=](Storage& storage, Timestamp) {
    return storage.replicas.become_primary(merged, epoch, mirrors);
  });
}

void StoreActor::become_mirror(StreamName mirror, std::optional<StreamState> primary,
                               Attempt attempt, Reply<StreamState> done) {
  change_alone(std::move(done), [=](Storage& storage, Timestamp now) -> Result<StreamState> {
    if (attempt.abandoned()) return fail(Code::interrupted, "");
    return storage.replicas.become_mirror(mirror, primary, now);
  });
}

void StoreActor::sync_mirror(CursorName name, StreamState mirror, Reply<StreamState> done) {
  change_alone(std::move(done), [=](Storage& storage, Timestamp now) {
    return storage.replicas.sync_mirror(name, mirror, now);
  });
}

void StoreActor::replicate(StreamName mirror, Chunk chunk, std::optional<StreamState> primary,
                           Reply<> done) {
  worker_->post([=, chunk = std::move(chunk), done = std::move(done)](StoreWorker& worker) mutable {
    const auto work = [&](Storage& storage, Timestamp now) -> Result<> {
      if (primary) WEIR_TRY(storage.replicas.merge_state(mirror, *primary, now));
      return storage.replicas.replicate(mirror, chunk, now);
    };
    if (primary || !worker.storage().replicas.only_appends(mirror, chunk))
      return commit_alone(worker, std::move(done), work);
    worker.answer_on_commit(work(worker.storage(), worker.wall()), std::move(done));
  });
}

void StoreActor::discard_mirror(StreamName mirror, Reply<> done) {
  change_alone(std::move(done), [=](Storage& storage, Timestamp) {
    return storage.replicas.discard_mirror(mirror);
  });
}

void StoreActor::take_over(Handover piece, Reply<uint64_t> done) {
  worker_->post([piece = std::move(piece), done = std::move(done),
                 sealed = *settings_.sealed.get()](StoreWorker& worker) mutable {
    commit_alone(worker, std::move(done), [&](Storage& storage, Timestamp now) {
      return check_unsealed(worker, sealed).and_then([&] {
        return storage.handovers.take_over(piece, now);
      });
    });
  });
}

void StoreActor::freeze(StreamName stream, Id log, std::string successor, Reply<StreamState> done) {
  change_alone(std::move(done), [=](Storage& storage, Timestamp) {
    return storage.handovers.freeze(stream, log, successor).and_then([&] {
      return storage.replicas.state(stream);
    });
  });
}

void StoreActor::give_up(StreamName stream, Id log, Reply<> done) {
  change_alone(std::move(done),
               [=](Storage& storage, Timestamp) { return storage.handovers.give_up(stream, log); });
  worker_->post([](StoreWorker& worker) { worker.take_inventory(); });
}

void StoreActor::get(StateTable table, std::string key, Reply<std::optional<std::string>> done) {
  query(std::move(done),
        [=](Storage& storage) { return StateStore(storage.journal).get(table, key); });
}

void StoreActor::list(StateTable table, std::string prefix, Reply<std::vector<StateEntry>> done) {
  query(std::move(done),
        [=](Storage& storage) { return StateStore(storage.journal).list(table, prefix); });
}

void StoreActor::put(StateTable table, std::vector<StateEntry> entries, Reply<> done) {
  stage(std::move(done),
        [table, entries = std::move(entries)](Storage& storage, Timestamp) mutable {
          return StateStore(storage.journal).put(table, std::move(entries));
        });
}

void StoreActor::view(Reply<StoreView> done) {
  query(std::move(done),
        [&worker = *worker_](Storage& storage) { return storage.view(worker.watched()); });
}

void StoreActor::audit(StreamName stream, int64_t first_minute,
                       Reply<std::vector<AuditPoint>> done) {
  query(std::move(done),
        [=](Storage& storage) { return storage.reader.audit(stream, first_minute); });
}

void StoreActor::edit_cursor(CursorName name, CursorEdit edit, Reply<uint64_t> done) {
  change_alone(
      std::move(done), [=, &worker = *worker_](Storage& storage, Timestamp) -> Result<uint64_t> {
        if (edit.action != CursorEdit::Action::remove || !worker.watched().contains(name))
          return storage.cursors.edit(name, edit);
        return fail(Code::invalid, "the cursor " + name.name +
                                       " is in use; remove its sender from the config first");
      });
}

void StoreActor::reset_group(CursorName name, Start target, Reply<uint64_t> done) {
  change_alone(std::move(done), [=](Storage& storage, Timestamp) {
    return storage.cursors.open(name, CursorMode::follow).and_then([&] {
      return storage.cursors.edit(name, {CursorEdit::Action::seek, target});
    });
  });
}

void StoreActor::snapshot(std::string directory, Reply<> done) {
  change_alone(std::move(done), [=](Storage& storage, Timestamp now) {
    return storage.journal.snapshot(directory, now);
  });
}

void StoreActor::close(Reply<> done) {
  change_alone(std::move(done),
               [](Storage& storage, Timestamp) { return storage.journal.close(); });
}

}  // namespace weir
