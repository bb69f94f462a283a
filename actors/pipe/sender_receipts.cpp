#include "actors/pipe/sender_receipts.hpp"

#include "persistence/stream_store.hpp"

namespace weir {
namespace {

constexpr Call<std::vector<Receipt>(std::string)> receipts_call{"sender.receipts"};
constexpr Duration receipts_interval = 50ms;
constexpr uint64_t recall_bytes = 2 * mib;

Result<std::vector<Receipt>> receipts_in(StreamStore& store, const std::string& prefix) {
  WEIR_LET(kept, store.checkpoints({SenderReceipts::kept_in}, prefix));
  std::vector<Receipt> receipts;
  for (const Checkpoint& checkpoint : kept) {
    WEIR_LET(receipt, unpack<Receipt>(checkpoint.value.value()));
    receipts.push_back(std::move(receipt));
  }
  return receipts;
}

/// Beside the log's own id, under which go all offsets that were ever passed, this stands for those
/// that were passed since an operator last moved the cursor.
Id since_moved(const CursorSet::Member& cursor) {
  return cursor.position.log.derive(std::to_string(cursor.cursor.generation));
}

}  // namespace

SenderReceipts::SenderReceipts(const Actor& actor, MeshPtr mesh, const CursorName& cursor)
    : Part(actor),
      mesh_(std::move(mesh)),
      cursor_(cursor),
      prefix_(cursor.name + ' ' + cursor.stream.text() + ' '),
      sender_(Id().derive(prefix_)) {
  load();
}

void SenderReceipts::serve(Mesh& mesh) {
  mesh.serve(receipts_call, [&stores = mesh.stores()](const Mesh::Caller&,
                                                      Reply<std::vector<Receipt>> done,
                                                      const std::string& prefix) {
    stores.run({kept_in}, std::move(done),
               [prefix](StreamStore& store, Timestamp) { return receipts_in(store, prefix); });
  });
}

void SenderReceipts::load() {
  using Loaded = std::pair<std::vector<Receipt>, Duration>;
  mesh_->stores().run(
      {kept_in}, reply<Loaded>([this](const Result<Loaded>& loaded) {
        if (!loaded) {
          if (loaded.error().code != Code::interrupted)
            actor_.probe().stuck(loaded.error().within(cursor_.name));
          failing_ = true;
          return after(receipts_interval, [this] { load(); });
        }
        if (std::exchange(failing_, false)) actor_.probe().unstuck();
        for (const Receipt& receipt : loaded->first) receipts_.restore(receipt);
        horizon_ = loaded->second;
        if (!recalls_.empty()) ask_peers();
      }),
      [prefix = prefix_, stream = cursor_.stream](StreamStore& store, Timestamp) -> Result<Loaded> {
        WEIR_LET(receipts, receipts_in(store, prefix));
        return Loaded(std::move(receipts), store.dedup_horizon_of(stream));
      });
}

void SenderReceipts::recall(Recall what) {
  recalls_.push_back(std::move(what));
  if (horizon_ && recalls_.size() == 1) ask_peers();
}

void SenderReceipts::ask_peers() {
  using Answers = Gather<std::vector<Receipt>>;
  const Answers answers(reply<Answers::Outcomes>([this](const Result<Answers::Outcomes>& each) {
    for (const auto& theirs : each.value()) {
      if (!theirs) continue;
      for (const Receipt& receipt : *theirs) receipts_.add(receipt);
    }
    visit_next_place();
  }));
  for (const std::string& peer : recalls_.front().peers)
    mesh_->call(peer, receipts_call, {}, answers.reply(), prefix_);
}

void SenderReceipts::visit_next_place() {
  if (recalls_.front().former.empty()) {
    store();
    Task then = std::move(recalls_.front().then);
    recalls_.pop_front();
    if (!recalls_.empty()) ask_peers();
    return then();
  }
  const auto& [node, stream] = recalls_.front().former.back();
  mesh_->streams_at(node, stream)
      .tell(&protocol::Streams::locate, stream, std::nullopt, cursor_.name,
            reply<Located>([this](const Result<Located>& located) {
              std::vector<Position> ends;
              for (size_t i = 0; located && i < located->cursors.size(); ++i) {
                const Cursor& cursor = located->cursors[i];
                if (cursor.offset > 0 && !cursor.copied) ends.push_back(located->from.at(i));
              }
              read_passed(std::move(ends));
            }));
}

/// Mostly there is nothing to read. There is where a node that is gone has moved the cursor, or a
/// release that kept no receipts.
void SenderReceipts::read_passed(std::vector<Position> ends) {
  for (; !ends.empty(); ends.pop_back()) {
    Position from = ends.back();
    const Range gap = first_gap(receipts_.numbers_of(from.log), 0);
    const uint64_t until = std::min(gap.end, std::exchange(from.offset, gap.first));
    if (from.offset >= until) continue;
    const auto& [node, stream] = recalls_.front().former.back();
    const Read request{stream, {from}, recall_bytes, until, false, true};
    return mesh_->streams_at(node, stream)
        .tell(&protocol::Streams::read, request, 0s, life_,
              reply<Chunk>([this, ends, from, until](const Result<Chunk>& chunk) mutable {
                if (!chunk || chunk->entries.empty() || chunk->from != from) {
                  ends.pop_back();
                  return read_passed(std::move(ends));
                }
                for (Entry entry : chunk->entries) {
                  entry.end = std::min(entry.end, until);
                  note(entry, std::exchange(from.offset, entry.end), from.log);
                }
                store();
                read_passed(std::move(ends));
              }));
  }
  recalls_.front().former.pop_back();
  visit_next_place();
}

void SenderReceipts::mark(Parcel& parcel, const CursorSet::Member& cursor, Tier tier) const {
  const Entry& entry = parcel.entry;
  const bool has_copies = mesh_->homes.get()->contains(cursor_.stream.name);
  parcel.origin.identity = {.sender = sender_,
                            .merged = tier != Tier::local,
                            .has_copies = has_copies,
                            .stored = entry.batch,
                            .begin = parcel.begin,
                            .committed = entry.committed,
                            .horizon = horizon_.value()};
  if (!has_copies) return;
  const auto is_passed = [&](const Id& log) {
    const uint64_t offset = entry.first + parcel.begin;
    return first_gap(receipts_.numbers_of(log), offset).first != offset;
  };
  // An operator who moves the cursor back wants them again.
  if (cursor.cursor.tally.replayed > 0 && is_passed(cursor.position.log) &&
      !is_passed(since_moved(cursor)))
    return;
  parcel.repeats =
      receipts_.repeats_among({entry.batch->header(), {parcel.begin, parcel.end}, entry.committed});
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

void SenderReceipts::add(const Entry& entry, uint64_t from, const CursorSet::Member& cursor) {
  note(entry, from, cursor.position.log);
  receipts_.add(Receipt{
      since_moved(cursor), {{from, entry.end}}, actor_.runtime().wall() + horizon_.value()});
  store();
}

void SenderReceipts::store() {
  if (writing_ || resting_ || !receipts_.has_changes()) return;
  writing_ = true;
  std::vector<Receipt> changes = receipts_.take_changes(actor_.runtime().wall());
  Append request{.stream = {kept_in}, .batch = Batch::empty(default_tenant)};
  for (const Receipt& change : changes) {
    request.checkpoints.push_back({prefix_ + change.source.hex()});
    if (!change.numbers.empty()) request.checkpoints.back().value = pack(change);
  }
  mesh_->stores().disk().tell(&protocol::Store::append, std::move(request), Attempt(),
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
