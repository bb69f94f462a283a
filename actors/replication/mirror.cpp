#include "actors/replication/mirror.hpp"

#include <fmt/core.h>

#include "messages/base/log.hpp"
#include "messages/base/text.hpp"
#include "messages/model/control/placement.hpp"
#include "persistence/streams/epochs.hpp"

namespace weir {
namespace {

constexpr Duration sync_interval = 250ms;
constexpr Duration mirror_read_wait = 30s;

}  // namespace

Replica::Replica(const Actor& actor, const MirrorSettings& settings, StreamName mirror,
                 std::string origin, Tier origin_tier)
    : Part(actor),
      settings_(settings),
      mirror_(std::move(mirror)),
      origin_(std::move(origin)),
      original_{mirror_.name, mirror_.tenant, origin_tier} {
  sync();
}

void Replica::start_again(const Error& cause) {
  start_over();
  pulling_ = reading_ = writing_ = caught_up_ = false;
  arrived_.reset();
  awaited_.reset();
  synced_.reset();
  if (cause.code != Code::interrupted)
    problem_ = fmt::format("cannot mirror stream {} from {}: {}{}", mirror_.text(), origin_,
                           cause.message, cost_of_forcing());
  after(backoff_, [this] { sync(); });
}

std::string Replica::cost_of_forcing() const {
  const auto homes = settings_.cluster.homes.get();
  const Home* home = find_home(*homes, mirror_.name);
  if (home == nullptr || !home->guarded || !home->in_sync.empty() || original_.tier != Tier::merged)
    return "";
  return fmt::format(
      "; no copy is in sync, so none takes over. After 'promote {} --to {} --force', readers who "
      "have passed offset {} get "
      "those events again, at other offsets: {} or more",
      mirror_.name, settings_.cluster.name(), tail_, behind_);
}

void Replica::sync() {
  const auto homes = settings_.cluster.homes.get();
  const Home* home = find_home(*homes, mirror_.name);
  if (home != nullptr && home->primary_id == settings_.cluster.self.id)
    return after(sync_interval, [this] { sync(); });
  auto on_own = reply<StreamState>([this](const Result<StreamState>& own) {
    if (!own) return start_again(own.error());
    tail_ = own->logs.empty() ? 0 : own->logs.front().tail;
    const bool reached =
        awaited_ && !own->logs.empty() && own->logs.front().tail >= awaited_->logs.front().tail;
    if (reached) settled_tail_ = std::exchange(awaited_, std::nullopt)->logs.front().tail;
    StreamState told{own->logs};
    // The page that it has been sent is still waiting for its events.
    if (awaited_ && !told.logs.empty()) told.logs.front().next_producer_page.clear();
    settings_.calls.call(origin_, calls::sync, {},
                         reply<StreamState>([this, own = *own](Result<StreamState> theirs) {
                           theirs ? on_compared(own, std::move(*theirs))
                                  : start_again(theirs.error());
                         }),
                         CursorName{original_, mirror_cursor(settings_.cluster.name())}, told);
  });
  // If this undoes a promotion that was a moment quicker, the merger notices and takes over again.
  settings_.stores->disk().tell(&protocol::Replicas::become_mirror, mirror_, awaited_, life_,
                                std::move(on_own));
}

void Replica::on_compared(const StreamState& own, StreamState theirs) {
  const bool restoring = original_.tier == Tier::mirror;
  if (theirs.logs.empty() && !restoring)
    return start_again({own.logs.empty() ? Code::interrupted : Code::unavailable,
                        "it does not have the stream now"});
  if (!refused_ || own.logs.empty() || theirs.logs.empty() ||
      own.logs.front().tail >= theirs.logs.front().tail) {
    problem_.clear();
    backoff_.reset();
  }
  const StreamState::LogState* copy = own.logs.empty() ? nullptr : &own.logs.front();
  if (copy != nullptr && !restoring && has_diverged(*copy, theirs)) return;
  if (copy != nullptr && restoring && !theirs.logs.empty() && copy->id != theirs.logs.front().id)
    return choose_between_logs();
  guarded_ = !theirs.logs.empty() && theirs.logs.front().commit_mark != no_commit_mark;
  const uint64_t their_tail = theirs.logs.empty() ? 0 : theirs.logs.front().tail;
  const bool has_start = (copy == nullptr || copy->head == 0) &&
                         (theirs.logs.empty() || theirs.logs.front().head == 0);
  const bool lacks_producers =
      copy != nullptr && (!copy->next_producer_page.empty() ||
                          (!theirs.logs.empty() && copy->tail < theirs.logs.front().head));
  would_merge_again_ =
      lacks_producers || (!has_start && own.checkpoints.empty() && !theirs.checkpoints.empty());
  behind_ = their_tail - std::min(their_tail, copy == nullptr ? 0 : copy->tail);
  caught_up_ = theirs.logs.empty() ||
               (behind_ == 0 && settled_tail_ == their_tail && theirs.producers.name.empty());
  if (awaited_ && !theirs.logs.empty()) {
    // Senders may have to move on before there is room for those events.
    for (const auto& [name, cursor] : theirs.logs.front().cursors) {
      if (!is_group(name)) awaited_->logs.front().cursors[name] = cursor;
    }
  } else if (!theirs.logs.empty()) {
    // Checkpoints that it has are not written again.
    if (theirs.logs.front().tail == settled_tail_) theirs.checkpoints.clear();
    awaited_ = std::move(theirs);
  }
  const auto own_end = copy == nullptr
                           ? std::nullopt
                           : std::optional(Position{
                                 0, copy->id, epoch_before(copy->epochs, copy->tail), copy->tail});
  if (!std::exchange(pulling_, true)) {
    next_ = own_end;
    pull();
  }
  if (!synced_ && copy != nullptr && (guarded_ || copy->commit_mark != no_commit_mark))
    synced_ = own_end;
  acknowledge();
  after(sync_interval, [this] { sync(); });
}

bool Replica::has_diverged(const StreamState::LogState& copy, const StreamState& theirs) {
  const StreamState::LogState& original = theirs.logs.front();
  // An epoch with no events may be that of a forced promotion which a power cut has undone.
  if (copy.commit_mark != no_commit_mark &&
      streams::reign_of(epoch_before(copy.epochs, copy.tail)) >
          streams::reign_of(original.epochs.back().number)) {
    start_again({Code::unavailable, "this copy is from a later primary"});
    return true;
  }
  // A broker on an empty disk begins the stream anew, and gives that up once its members are back.
  if (copy.id != original.id &&
      !original.cursors.contains(mirror_cursor(settings_.cluster.name()))) {
    start_again({Code::unavailable, "it has another log, and does not know this mirror"});
    return true;
  }
  const uint64_t common = streams::common_end(copy, theirs);
  if (common == copy.tail && copy.id == original.id) return false;
  start_over();
  const uint64_t first = std::max(common, copy.head);
  if (common < copy.commit_mark || copy.id != original.id) {
    log::warning(
        "stream {}: this node has {} events from offset {} on that its primary {} may lack; they "
        "are merged there, and the copy starts anew",
        mirror_.text(), copy.tail - first, first, origin_);
  }
  give_back({0, copy.id, UINT64_MAX, first}, copy.tail,
            copy.id == original.id ? std::optional(common) : std::nullopt);
  return true;
}

void Replica::acknowledge() {
  if (!synced_ || original_.tier != Tier::merged) return;
  const Profile& self = settings_.cluster.self;
  // Such a copy must not pass for being in sync, but it needs the mark in order to purge.
  const Position told = would_merge_again_ ? Position{0, synced_->log} : *synced_;
  settings_.calls.call(origin_, calls::acknowledge, {},
                       reply<uint64_t>([this, synced = *synced_](const Result<uint64_t>& mark) {
                         // The next `sync` finds out what is wrong.
                         if (mark)
                           settings_.stores->disk().tell(&protocol::Replicas::follow_commit_mark,
                                                         mirror_, synced, *mark);
                       }),
                       original_, Copy{self.name, self.id}, told);
}

void Replica::pull() {
  if (reading_ || arrived_) return;
  reading_ = true;
  Read request{.stream = original_,
               .max_bytes = settings_.throttle->read_bytes(origin_),
               .other_partitions = true,
               .by_stored_size = true,
               .uncommitted = true};
  if (next_) request.from.push_back(*next_);
  settings_.calls.call_while(origin_, calls::read, life_, reply<Chunk>([this](Result<Chunk> chunk) {
                               chunk ? on_chunk(std::move(*chunk)) : start_again(chunk.error());
                             }),
                             request, mirror_read_wait);
}

void Replica::on_chunk(Chunk chunk) {
  const Duration pause = settings_.throttle->took(origin_, chunk, actor_.now());
  if (!chunk.entries.empty()) {
    actor_.probe().took(stored_flow(chunk));
    // A guarded log names only the epochs that are committed.
    next_ = Position{0, chunk.from.log, std::max(chunk.from.epoch, chunk.entries.back().epoch),
                     chunk.end()};
    would_merge_again_ |= std::ranges::any_of(chunk.entries, &Entry::is_purged);
    arrived_ = std::move(chunk);
    write();
  }
  const auto go_on = [this] {
    reading_ = false;
    pull();
  };
  pause == Duration() ? go_on() : after(pause, go_on);
}

void Replica::write() {
  if (writing_ || !arrived_) return;
  writing_ = true;
  const Flow flow = stored_flow(*arrived_);
  const Position end{0, arrived_->from.log, arrived_->entries.back().epoch, arrived_->end()};
  // A refusal ends this try before the next sync, and only the senders' moves make room.
  settings_.stores->disk().tell(
      &protocol::Replicas::replicate, mirror_, *std::exchange(arrived_, std::nullopt), guarded_,
      refused_ ? awaited_ : std::nullopt, reply([this, flow, end](const Result<>& stored) {
        refused_ = !stored;
        if (!stored) return start_again(stored.error());
        actor_.probe().passed(flow);
        writing_ = false;
        if (guarded_ || synced_) synced_ = end;
        acknowledge();
        write();
        pull();
      }));
}

void Replica::choose_between_logs() {
  auto on_sources = [this](const Result<StreamState>& sources) {
    if (!sources) return start_again(sources.error());
    // What the new log has is merged again, unless its sources have purged some of that. Then it
    // stays, and the mirror gives the first log's events back to it.
    const auto is_whole = [](const StreamState::LogState& log) { return log.head == 0; };
    caught_up_ = !std::ranges::all_of(sources->logs, is_whole);
    if (!caught_up_) drop_from(std::nullopt);
  };
  settings_.stores->disk().tell(&protocol::Replicas::stream_state,
                                StreamName{mirror_.name, mirror_.tenant},
                                reply<StreamState>(on_sources));
}

void Replica::drop_from(std::optional<uint64_t> common) {
  auto dropped = reply([this, common](const Result<>& gone) {
    if (!gone && common && gone.error().code == Code::stale) return drop_from(std::nullopt);
    settled_tail_ = UINT64_MAX;
    start_again(gone ? Error{Code::interrupted, ""} : gone.error());
  });
  const Ref<protocol::Store>& store = settings_.stores->disk();
  common ? store.tell(&protocol::Replicas::truncate_mirror, mirror_, *common, std::move(dropped))
         : store.tell(&protocol::Replicas::discard_mirror, mirror_, std::move(dropped));
}

void Replica::give_back(Position from, uint64_t end, std::optional<uint64_t> common) {
  if (from.offset >= end) return drop_from(common);
  auto on_read = [this, from, end, common](const Result<Chunk>& chunk) mutable {
    if (!chunk || chunk->entries.empty())
      return start_again(chunk ? Error{Code::interrupted, ""} : chunk.error());
    from.offset = chunk->end();
    const Gather<> all(reply<Gather<>::Outcomes>(
        [this, from, end, common](const Result<Gather<>::Outcomes>& each) {
          const Result<> stored = first_failure(each.value());
          if (!stored) return start_again(stored.error());
          give_back(from, end, common);
        }));
    const Attempt in_order;
    for (const Entry& entry : chunk->entries) {
      if (entry.batch)
        settings_.calls.call(origin_, calls::append, in_order, all.reply(),
                             Append{.stream = original_, .batch = entry.batch, .relayed = true});
    }
  };
  const Read request{.stream = mirror_,
                     .from = {from},
                     .max_bytes = 2 * mib,
                     .until = end,
                     .other_partitions = true,
                     .by_stored_size = true,
                     .uncommitted = true};
  settings_.stores->disk().tell(&protocol::Store::read, request, 0s, life_, reply<Chunk>(on_read));
}

std::string Replica::describe() const {
  return fmt::format("from {}, {} events behind", origin_, behind_);
}

void Mirror::boot(Reply<> done) {
  track(*this, &Mirror::review, settings_.cluster.homes, settings_.cluster.topology);
  done({});
}

std::string Mirror::origin_of(const Home& home) const {
  if (home.retired) return "";
  if (home.primary != settings_.cluster.name())
    return contains(home.mirrors, settings_.cluster.name()) ? home.primary : "";
  if (home.primary_id == settings_.cluster.self.id || home.mirrors.empty()) return "";
  const auto topology = settings_.cluster.topology.get();
  const auto up = std::ranges::find_if(
      home.mirrors, [&](const std::string& node) { return topology->is_up(node); });
  return up == home.mirrors.end() ? home.mirrors.front() : *up;
}

void Mirror::review() {
  const auto homes = settings_.cluster.homes.get();
  const auto origin_tier = [&](const Home& home) {
    return home.primary == settings_.cluster.name() ? Tier::mirror : Tier::merged;
  };
  std::erase_if(replicas_, [&](const auto& entry) {
    const Home* home = find_home(*homes, entry.first.name);
    return home == nullptr || !entry.second->follows(origin_of(*home), origin_tier(*home));
  });
  for (const auto& [name, home] : *homes) {
    const bool is_primary = home.primary == settings_.cluster.name();
    const std::string origin = origin_of(home);
    bool restored = is_primary && !home.retired && home.primary_id != settings_.cluster.self.id;
    for (const StreamName& stream :
         origin.empty()
             ? std::set<StreamName>()
             : placement::streams_of(*settings_.cluster.topology.get(),
                                     *settings_.stores->inventory.get(), home, Tier::mirror)) {
      auto& replica = replicas_[stream];
      if (!replica)
        replica = std::make_unique<Replica>(*this, settings_, stream, origin, origin_tier(home));
      restored = restored && replica->caught_up();
    }
    if (restored) take_back(home);
  }
  show_problems(*this, replicas_);
  if (!replicas_.empty()) alarm_.ring_by(now() + sync_interval);
}

void Mirror::take_back(const Home& home) {
  const auto topology = settings_.cluster.topology.get();
  const Member* self = topology->find(settings_.cluster.name());
  if (self == nullptr || self->id != settings_.cluster.self.id) return;
  constexpr const char* reason = "it had lost its disk";
  if (home.guarded) {
    if (!home.in_sync.empty() || !taking_back_.insert(home.stream).second) return;
    return settings_.calls.call(self->name, calls::promote, {},
                                reply([this, stream = home.stream](const Result<>&) {
                                  after(sync_interval, [this, stream] {
                                    taking_back_.erase(stream);
                                    review();
                                  });
                                }),
                                home.stream, reason);
  }
  log::warning("this node had lost stream {}; it goes on from {}", home.stream,
               home.mirrors.empty() ? "what its sources still have" : "its mirror's copy");
  std::erase_if(replicas_, [&](const auto& entry) { return entry.first.name == home.stream; });
  settings_.homes.update(
      [&](Homes& all) { keep_later(all, home.moved_to(*self, runtime().wall(), reason)); });
}

}  // namespace weir
