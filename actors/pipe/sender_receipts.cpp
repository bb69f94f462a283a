#include "actors/pipe/sender_receipts.hpp"

namespace weir {
namespace {

constexpr Call<std::vector<Receipt>(std::string)> receipts_call{"sender.receipts"};
constexpr Duration receipts_interval = 50ms;
constexpr uint64_t recovery_bytes = 2 * mib;
/// A node that has not answered by then is left out, or it would hold up the sender.
constexpr Duration recovery_timeout = 5s;
constexpr Duration recovery_pause = 200ms;
/// Sets apart the receipts of events that a sender is through with, and has not delivered.
constexpr Id undelivered{0x756E64656C697672, 0};

Result<std::vector<Receipt>> unpack_receipts(const std::vector<StateEntry>& kept) {
  std::vector<Receipt> receipts;
  for (const StateEntry& entry : kept) {
    WEIR_LET(receipt, unpack<Receipt>(entry.value.value()));
    receipts.push_back(std::move(receipt));
  }
  return receipts;
}

void list_receipts(const Ref<protocol::State>& state, const std::string& prefix,
                   Reply<std::vector<Receipt>> done) {
  state.tell(&protocol::State::list, StateTable::receipts, prefix,
             converting<std::vector<StateEntry>>(std::move(done), unpack_receipts));
}

/// Beside the log's own id, under which go all offsets that were ever passed, this stands for those
/// that were passed since an operator last moved the cursor.
Id since_moved(const CursorSet::Member& cursor) {
  return cursor.position.log.derive(std::to_string(cursor.cursor.generation));
}

}  // namespace

SenderReceipts::SenderReceipts(const Actor& actor, StreamAccess access, const CursorName& cursor)
    : Part(actor),
      access_(std::move(access)),
      cursor_(cursor),
      prefix_(cursor.name + ' ' + cursor.stream.text() + ' '),
      sender_(Id().derive(prefix_)) {
  load();
}

void SenderReceipts::serve(const CallServer& server, Ref<protocol::State> state) {
  server.serve(receipts_call,
               [state = std::move(state)](const Caller&, auto done, const std::string& prefix) {
                 list_receipts(state, prefix, std::move(done));
               });
}

void SenderReceipts::load() {
  const auto on_horizon = [this](const Result<Duration>& horizon) {
    if (!horizon) return load_again(horizon.error());
    list_receipts(access_.stores->disk(), prefix_,
                  reply<std::vector<Receipt>>([this, horizon](const auto& loaded) {
                    if (!loaded) return load_again(loaded.error());
                    if (std::exchange(failing_, false)) actor_.probe().unstuck();
                    for (const Receipt& receipt : *loaded) receipts_.restore(receipt);
                    horizon_ = *horizon;
                    if (!recoveries_.empty()) ask_peers();
                  }));
  };
  access_.stores->disk().tell(&protocol::LocalStreams::dedup_horizon, cursor_.stream,
                              reply<Duration>(on_horizon));
}

void SenderReceipts::load_again(const Error& cause) {
  if (cause.code != Code::interrupted) actor_.probe().stuck(cause.within(cursor_.name));
  failing_ = true;
  after(receipts_interval, [this] { load(); });
}

void SenderReceipts::recover(Recovery what) {
  what.deadline = actor_.now() + recovery_timeout;
  recoveries_.push_back(std::move(what));
  if (horizon_ && recoveries_.size() == 1) ask_peers();
}

bool SenderReceipts::tries_again(const std::string& node, const Error& error,
                                 void (SenderReceipts::*step)()) {
  if (error.code == Code::not_found) return false;
  Recovery& recovery = recoveries_.front();
  if (actor_.now() < recovery.deadline &&
      (node == access_.cluster.name() || access_.cluster.topology.get()->is_up(node))) {
    after(recovery_pause, [this, step] { (this->*step)(); });
    return true;
  }
  actor_.probe().error(error.within(cursor_.name + " may repeat what it has sent from " + node));
  recovery.whole = false;
  return false;
}

void SenderReceipts::ask_peers() {
  using Answers = Gather<std::vector<Receipt>>;
  const Answers answers(reply<Answers::Outcomes>([this](const Result<Answers::Outcomes>& each) {
    for (size_t i = 0; i < each.value().size(); ++i) {
      if (const auto& theirs = (*each)[i]) {
        for (const Receipt& receipt : *theirs) receipts_.add(receipt);
      } else if (tries_again(recoveries_.front().peers[i], theirs.error(),
                             &SenderReceipts::ask_peers)) {
        return;
      }
    }
    visit_next_place();
  }));
  for (const std::string& peer : recoveries_.front().peers)
    access_.calls.call(peer, receipts_call, {}, answers.reply(), prefix_);
}

bool SenderReceipts::tries_place_again(const Error& error) {
  return tries_again(recoveries_.front().former.back().first, error,
                     &SenderReceipts::visit_next_place);
}

void SenderReceipts::visit_next_place() {
  if (recoveries_.front().former.empty()) {
    store();
    const Recovery done = std::move(recoveries_.front());
    recoveries_.pop_front();
    if (!recoveries_.empty()) ask_peers();
    return done.then(done.whole);
  }
  const auto& [node, stream] = recoveries_.front().former.back();
  access_.streams_at(node, stream)
      .tell(&protocol::Streams::locate, stream, std::nullopt, cursor_.name,
            reply<Located>([this](const Result<Located>& located) {
              if (!located && tries_place_again(located.error())) return;
              std::vector<Passed> ends;
              for (size_t i = 0; located && i < located->cursors.size(); ++i) {
                const Cursor& cursor = located->cursors[i];
                if (cursor.offset > 0 && !cursor.copied)
                  ends.push_back({located->from.at(i), cursor.start});
              }
              read_passed(std::move(ends));
            }));
}

/// Mostly there is nothing to read. There is where a node that is gone has moved the cursor, or a
/// release that kept no receipts.
void SenderReceipts::read_passed(std::vector<Passed> ends) {
  for (; !ends.empty(); ends.pop_back()) {
    Position from = ends.back().end;
    const Range gap = first_gap(receipts_.numbers_of(from.log), 0);
    const uint64_t until = std::min(gap.end, std::exchange(from.offset, gap.first));
    if (from.offset >= until) continue;
    const auto& [node, stream] = recoveries_.front().former.back();
    const Read request{stream, {from}, recovery_bytes, until, false, true};
    return access_.streams_at(node, stream)
        .tell(&protocol::Streams::read, request, 0s, life_,
              reply<Chunk>([this, ends, from, until](const Result<Chunk>& chunk) mutable {
                if (!chunk && tries_place_again(chunk.error())) return;
                if (!chunk || chunk->entries.empty() || chunk->from != from) {
                  ends.pop_back();
                  return read_passed(std::move(ends));
                }
                for (Entry entry : chunk->entries) {
                  entry.end = std::min(entry.end, until);
                  note(entry, from.offset, from.log);
                  note_undelivered(entry, {std::exchange(from.offset, entry.end),
                                           std::min(entry.end, ends.back().start)});
                }
                store();
                read_passed(std::move(ends));
              }));
  }
  recoveries_.front().former.pop_back();
  visit_next_place();
}

void SenderReceipts::mark(PendingBatch& pending, const CursorSet::Member& cursor, Tier tier) const {
  const Entry& entry = pending.entry;
  const bool has_copies = access_.cluster.homes.get()->contains(cursor_.stream.name);
  pending.origin.identity = {.sender = sender_,
                             .merged = tier != Tier::local,
                             .has_copies = has_copies,
                             .stored = entry.batch,
                             .begin = pending.begin,
                             .committed = entry.committed,
                             .horizon = horizon_.value()};
  if (!has_copies) return;
  const auto is_passed = [&](const Id& log) {
    const uint64_t offset = entry.first + pending.begin;
    return covers(receipts_.numbers_of(log), offset);
  };
  // An operator who moves the cursor back wants them again.
  if (cursor.cursor.tally.replayed > 0 && is_passed(cursor.position.log) &&
      !is_passed(since_moved(cursor)))
    return;
  Receipts::Events events{entry.batch->header(), {pending.begin, pending.end}, entry.committed};
  pending.repeats = receipts_.repeats_among(events);
  events.reader = undelivered;
  if (!pending.repeats.empty()) pending.undelivered = receipts_.repeats_among(events);
}

void SenderReceipts::note_undelivered(const Entry& entry, Range offsets) {
  if (!entry.batch || offsets.first >= offsets.end) return;
  receipts_.add(Receipts::Events{entry.batch->header(),
                                 {offsets.first - entry.first, offsets.end - entry.first},
                                 entry.committed,
                                 horizon_.value(),
                                 undelivered});
}

void SenderReceipts::note(const Entry& entry, uint64_t from, const Id& log) {
  if (entry.batch) {
    receipts_.add(Receipts::Events{entry.batch->header(),
                                   {from - entry.first, entry.end - entry.first},
                                   entry.committed,
                                   horizon_.value()});
  }
  receipts_.add(Receipt{log, {{from, entry.end}}, actor_.runtime().wall() + horizon_.value()});
}

void SenderReceipts::add(const Entry& entry, uint64_t from, const CursorSet::Member& cursor,
                         const Outcome& outcome) {
  note(entry, from, cursor.position.log);
  // Which events were dropped is not known, so none of them passes for delivered.
  if (outcome.tally.dropped > 0) note_undelivered(entry, {from, entry.end});
  for (const DeadLetter& letter : outcome.dead_letters)
    note_undelivered(entry, {entry.first + letter.index, entry.first + letter.index + 1});
  receipts_.add(Receipt{
      since_moved(cursor), {{from, entry.end}}, actor_.runtime().wall() + horizon_.value()});
  store();
}

void SenderReceipts::store() {
  if (writing_ || resting_ || !receipts_.has_changes()) return;
  writing_ = true;
  std::vector<Receipt> changes = receipts_.take_changes(actor_.runtime().wall());
  std::vector<StateEntry> entries;
  for (const Receipt& change : changes) {
    entries.push_back({prefix_ + change.source.hex()});
    if (!change.numbers.empty()) entries.back().value = pack(change);
  }
  access_.stores->disk().tell(&protocol::State::put, StateTable::receipts, std::move(entries),
                              reply([this, changes = std::move(changes)](const Result<>& written) {
                                writing_ = false;
                                resting_ = true;
                                failing_ = !written;
                                if (!written) receipts_.put_back(changes);
                                after(receipts_interval, [this] {
                                  resting_ = false;
                                  store();
                                });
                              }));
}

}  // namespace weir
