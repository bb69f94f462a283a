#include "actors/store/store_actor.hpp"

#include <algorithm>

namespace weir {
namespace {

constexpr uint64_t largest_commit_bytes = 2 * mib;
constexpr Duration maintenance_interval = 1s;

}  // namespace

template <class Query>
auto StoreActor::mending(Query query) {
  const bool was_sound = !store_->refusal();
  auto outcome = query();
  if (outcome || !was_sound || !store_->refusal() || now() < next_mending_) return outcome;
  next_mending_ = now() + 10ms;
  look_after_store();
  return query();
}

void StoreActor::boot(Reply<> done) {
  // A predecessor may have died with changes staged, or half staged.
  std::ignore = store_->roll_back();
  reconfigure();
  maintain();
  done({});
}

Details StoreActor::inspect() const {
  size_t waiting = 0;
  for (const auto& [stream, reads] : reads_) waiting += reads.size();
  return {{"commits", std::to_string(commits_)},
          {"readers waiting", std::to_string(waiting)},
          {"cursors watched", std::to_string(watches_.size())}};
}

void StoreActor::append(Append request, Attempt attempt, Reply<> done) {
  if (attempt.abandoned()) return;
  // A primary goes on merging while it drains, until another is promoted.
  if (is_control(request.stream) || (request.stream.tier == Tier::merged && stores_->sealed)) {
    return answer_on_commit(store_->append(request, runtime().wall()), std::move(done));
  }
  if (auto open = check_unsealed(); !open) return done(std::move(open));
  const Flow flow{request.batch->count(), request.batch->bytes().size()};
  const Result<> staged = store_->append(request, runtime().wall());
  if (staged) {
    probe().took(flow);
    if (request.events && request.stream.tenant == default_tenant) {
      probe().show(request.events, 0, request.events->count(), request.stream.name);
    }
    staged_ += flow;
  }
  answer_on_commit(staged, std::move(done));
}

Result<> StoreActor::check_unsealed() {
  if (!stores_->sealed) return {};
  // What was taken is acknowledged first, or it would be sent to another node as well.
  commit();
  return fail(Code::unavailable, "the node is draining, and takes no more events");
}

void StoreActor::take_over(Handover piece, Reply<uint64_t> done) {
  auto next = check_unsealed().and_then([&] { return store_->take_over(piece, runtime().wall()); });
  cursors_changed_ = true;
  answer_on_commit(next.map([](uint64_t) {}),
                   converting<void>(std::move(done), [next]() mutable { return std::move(next); }));
  commit();
}

void StoreActor::give_up(StreamName stream, Id log, Reply<> done) {
  commit();
  cursors_changed_ = true;
  answer_on_commit(store_->give_up(stream, log), std::move(done));
  commit();
  take_inventory();
}

void StoreActor::run(Work work, Reply<> done) {
  commit();
  cursors_changed_ = true;
  answer_on_commit(work(*store_, runtime().wall()), std::move(done));
  commit();
  if (store_->take_moved()) take_inventory();
}

void StoreActor::take_inventory() {
  if (context().cell().path().substr(1) == Stores::disk_name)
    stores_->inventory.set(store_->inventory());
}

void StoreActor::answer_on_commit(const Result<>& staged, Reply<> done) {
  if (!store_->has_staged()) return done(staged);
  // A refusal is answered now, but what is staged still needs its commit.
  if (!staged) done(staged);
  awaiting_commit_.push_back(std::move(done));
  if (store_->staged_bytes() >= largest_commit_bytes) return commit();
  if (std::exchange(commit_scheduled_, true)) return;
  // Goes to the back of the mailbox, behind all that can join this commit.
  defer([this] {
    commit_scheduled_ = false;
    commit();
  });
}

void StoreActor::commit() {
  if (awaiting_commit_.empty() && !store_->has_staged()) return;
  const auto grown = store_->commit();
  ++commits_;
  if (const Flow staged = std::exchange(staged_, {}); grown) probe().passed(staged);
  for (Reply<>& done : std::exchange(awaiting_commit_, {})) done(grown.map([](const auto&) {}));
  if (!grown) return probe().stuck(grown.error());
  if (std::exchange(cursors_changed_, false)) serve_watches();
  const auto is_new = [known = stores_->inventory.get()](const StreamName& stream) {
    return !is_control(stream) && !known->contains(stream);
  };
  if (std::any_of(grown->begin(), grown->end(), is_new)) take_inventory();
  for (const StreamName& stream : *grown) serve_reads(stream);
}

void StoreActor::read(Read request, Duration wait, Attempt attempt, Reply<Chunk> done) {
  if (attempt.abandoned()) return;
  auto chunk = mending([&] { return store_->read(request); });
  // No reader comes back to a hole, so the loss is stored before one may pass it.
  const auto is_hole = [](const Entry& entry) {
    return !entry.batch && entry.gap == GapCause::damaged;
  };
  if (chunk && std::ranges::any_of(chunk->entries, is_hole)) commit();
  if (!chunk || !chunk->entries.empty() || wait <= Duration::zero()) return done(std::move(chunk));
  const Instant deadline = now() + wait;
  if (wait < forever) read_alarm_.ring_by(deadline);
  std::vector<WaitingRead>& waiting = reads_[request.stream];
  waiting.push_back({std::move(request), deadline, std::move(attempt), std::move(done)});
}

void StoreActor::serve_reads(const StreamName& stream) {
  auto waiting = reads_.extract(stream);
  if (!waiting) return;
  for (WaitingRead& next : waiting.mapped()) {
    const Duration wait = next.deadline - now() > forever / 2 ? forever : next.deadline - now();
    read(std::move(next.request), wait, std::move(next.attempt), std::move(next.done));
  }
}

void StoreActor::expire_reads() {
  for (auto& [stream, waiting] : reads_) {
    for (WaitingRead& next : waiting) {
      if (next.deadline <= now()) next.done(Chunk());
      if (next.done && next.deadline - now() < forever / 2) read_alarm_.ring_by(next.deadline);
    }
    std::erase_if(waiting,
                  [](const WaitingRead& next) { return !next.done || next.attempt.abandoned(); });
  }
  std::erase_if(reads_, [](const auto& stream) { return stream.second.empty(); });
}

void StoreActor::locate(StreamName stream, std::optional<Start> start, std::string group,
                        Reply<Located> done) {
  commit();
  done(mending([&] { return store_->locate(stream, start, group); }));
}

void StoreActor::checkpoints(StreamName stream, std::string prefix,
                             Reply<std::vector<Checkpoint>> done) {
  commit();
  done(store_->checkpoints(stream, prefix));
}

void StoreActor::open_cursor(CursorName name, CursorMode mode, Start start, Reply<> done) {
  if (start.at != Start::At::earliest) commit();
  cursors_changed_ = true;
  answer_on_commit(store_->open_cursor(name, mode, start), std::move(done));
}

void StoreActor::watch_cursor(CursorName name, uint64_t seen, Attempt attempt,
                              Reply<CursorSet> done) {
  commit();
  if (CursorSet set = store_->cursors(name); set.stamp != seen) return done(std::move(set));
  watches_.push_back({std::move(name), seen, std::move(attempt), std::move(done)});
}

void StoreActor::serve_watches() {
  for (Watch& watch : watches_) {
    if (CursorSet set = store_->cursors(watch.name); set.stamp != watch.seen) {
      watch.done(std::move(set));
    }
  }
  std::erase_if(watches_,
                [](const Watch& watch) { return !watch.done || watch.attempt.abandoned(); });
}

bool StoreActor::in_use(const CursorName& name) const {
  return std::any_of(watches_.begin(), watches_.end(), [&](const Watch& watch) {
    return watch.name == name && !watch.attempt.abandoned();
  });
}

void StoreActor::advance(Advance request, Reply<> done) {
  answer_on_commit(store_->advance(request, runtime().wall()), std::move(done));
}

void StoreActor::commit_group(CursorName name, std::vector<Position> positions, Reply<> done) {
  answer_on_commit(store_->commit_group(name, positions, runtime().wall()), std::move(done));
}

void StoreActor::edit_cursor(CursorName name, CursorEdit edit, Reply<uint64_t> done) {
  if (edit.action == CursorEdit::Action::remove && in_use(name)) {
    return done(fail(Code::invalid, "the cursor " + name.name +
                                        " is in use; remove its sender from the config first"));
  }
  commit();
  const auto count = store_->edit_cursor(name, edit);
  if (!count) return done(count);
  cursors_changed_ = true;
  answer_on_commit({}, Reply<>([count, done = std::move(done)](const Result<>& committed) mutable {
                     done(committed.map([&] { return *count; }));
                   }));
  commit();
}

void StoreActor::reconfigure() {
  commit();
  cursors_changed_ = true;
  answer_on_commit(store_->configure(stores_->policies(), *stores_->quotas.get()), {});
  if (const auto merged = stores_->merged.get(); *merged)
    answer_on_commit(store_->set_merged(**merged), {});
  take_inventory();
}

void StoreActor::view(Reply<StoreView> done) {
  commit();
  auto view = mending([&] { return store_->view(); });
  if (!view) return done(std::move(view));
  std::set<CursorName> watched;
  for (const Watch& watch : watches_) {
    if (!watch.attempt.abandoned()) watched.insert(watch.name);
  }
  for (StreamView& stream : view->streams) {
    for (LogView& log : stream.logs) {
      for (CursorView& cursor : log.cursors) {
        cursor.in_use = watched.contains({stream.name, cursor.name});
      }
    }
  }
  done(std::move(view));
}

void StoreActor::close(Reply<> done) {
  commit();
  done(store_->close());
}

void StoreActor::maintain() {
  look_after_store();
  after(maintenance_interval, [this] { maintain(); });
}

void StoreActor::look_after_store() {
  commit();
  if (store_->maintain(runtime().wall())) {
    take_inventory();
    std::vector<StreamName> streams;
    for (const auto& [stream, waiting] : reads_) streams.push_back(stream);
    for (const StreamName& stream : streams) serve_reads(stream);
  }
  serve_watches();
  expire_reads();
  if (const auto refusal = store_->refusal()) {
    probe().stuck(*refusal);
  } else {
    probe().unstuck();
  }
}

}  // namespace weir
