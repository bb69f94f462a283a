// The part of Store that moves its history to another analyzer's.

#include "messages/base/lookup.hpp"
#include "messages/codecs/apm/flat.hpp"
#include "messages/codecs/batch.hpp"
#include "persistence/analyzer/store.hpp"

namespace weir::apm {
namespace {

constexpr size_t piece_bytes = 8 * mib;

Result<Bundle> bundle_of(Dataset dataset, const Volumes::Opened& stored) {
  WEIR_LET(batch, parse_batch(stored.batch));
  WEIR_LET(events, batch->inflate());
  Bundle bundle{dataset, {stored.tenant}, batch};
  FlatEvents flat;
  events->for_each([&](uint32_t /*index*/, const Event& event) {
    if (dataset == Dataset::business) return bundle.describe_business(event);
    // One that cannot be read moves with the rest, or it would stop the drain for good.
    std::ignore = flat.add(event);
  });
  for (const Tree& tree : flat.trees) bundle.describe(tree);
  for (const Log& log : flat.logs) bundle.describe(log);
  bundle.finish();
  return bundle;
}

Result<bool> has_any(const WriteSet& writes, Record record) {
  bool found = false;
  WEIR_TRY(writes.scan(key_of(record), [&](std::string_view /*key*/, std::string_view /*value*/) {
    found = true;
    return false;
  }));
  return found;
}

}  // namespace

Result<Store::Outgoing> Store::outgoing(bool cuts, Timestamp now) {
  // Trees that have gone to Cassandra do not move, so their rows must.
  if (cuts) WEIR_TRY(index(now, true).and_then([&](bool) { return close_head(now, true); }));
  return transact(now, [&](WriteSet& writes) -> Result<Outgoing> {
    Outgoing outgoing;
    WEIR_LET(stored, writes.get(key_of(Record::outgoing)));
    if (!stored.empty()) {
      WEIR_LET(piece, unpack<Piece>(stored));
      return Outgoing{std::move(piece), true};
    }
    const bool reports_leave = !settings_.reports_go_to.empty();
    WEIR_LET(has_blocks, has_any(writes, reports_leave ? Record::unsent : Record::figures));
    (reports_leave ? outgoing.is_exporting : outgoing.has_history) = has_blocks;
    for (size_t i = 0; i < dataset_count; ++i) {
      const Volumes& volumes = datasets_.at(i);
      const bool is_exported = leaves(static_cast<Dataset>(i));
      WEIR_LET(first, volumes.read_from(writes, is_exported ? volumes.sent : 0));
      const bool becomes_rows = static_cast<Dataset>(i) == Dataset::logs && exports_rows();
      if (first)
        (is_exported || becomes_rows ? outgoing.is_exporting : outgoing.has_history) = true;
    }
    for (const Signal signal : row_signals) {
      const Volumes& volumes = volumes_of(dataset_of(signal));
      if (volumes.first_unindexed(0) < volumes.end() ||
          contains(map_each(parts_of(signal).list(), &search::PartInfo::sent), Timestamp()))
        (exports_rows() ? outgoing.is_exporting : outgoing.has_history) = true;
    }
    // Weir's own metrics move too, but keep no node from leaving.
    const bool has_metrics = metrics_.has_samples_in_head() || !metrics_.parts.list().empty();
    outgoing.has_history |= has_metrics && metrics_.is_used();
    if (!cuts || !(outgoing.has_history || has_metrics)) return outgoing;
    WEIR_LET(piece, cut_piece(writes, now));
    outgoing.piece = std::move(piece);
    return outgoing;
  });
}

Result<Piece> Store::cut_piece(WriteSet& writes, Timestamp now) {
  WEIR_TRY(roll_up_to(due_for_roll_up(now)));
  if (pieces_cut_ == 0) pieces_id_ = random_.id();
  Piece piece{pieces_id_, pieces_cut_++, head_.rolled_until};
  size_t bytes = 0;
  Result<Block> block;
  const auto take_block = [&](std::string_view key, std::string_view /*value*/) {
    const std::string_view name = key.substr(1);
    if (!(block = Block::load(writes, name))) return false;
    for (const Record record : {Record::figures, Record::samples})
      writes.remove(key_of(record, name));
    bytes += sizeof(Block) + block->figures.size() + block->samples.size();
    piece.blocks.push_back({std::string(name), block->figures, block->samples});
    return bytes < piece_bytes;
  };
  if (settings_.reports_go_to.empty()) WEIR_TRY(writes.scan(key_of(Record::figures), take_block));
  WEIR_TRY(block);
  for (const Signal signal : {Signal::logs, Signal::spans, Signal::metrics}) {
    const bool moves = signal == Signal::metrics || !exports_rows();
    for (Parts& parts = parts_of(signal); moves && !parts.list().empty() && bytes < piece_bytes;
         parts.drop_first(writes)) {
      WEIR_LET(part, parts.read(writes, parts.list().front()));
      bytes += part.info.bytes;
      piece.rows.push_back({signal, std::move(part)});
    }
  }
  for (const Dataset dataset : {Dataset::trees, Dataset::logs, Dataset::business}) {
    while (!leaves(dataset) && bytes < piece_bytes) {
      WEIR_LET(next, volumes_of(dataset).read_from(writes, 0));
      if (!next) break;
      WEIR_LET(bundle, bundle_of(dataset, *next));
      bundle.is_indexed = volumes_of(dataset).is_indexed(next->number);
      bytes += sizeof bundle + next->batch.size() + bundle.ids.size() * sizeof(uint64_t);
      piece.bundles.push_back(std::move(bundle));
      volumes_of(dataset).drop_before(next->number + 1);
    }
    volumes_of(dataset).save(writes);
    piece.purged_early.push_back(volumes_of(dataset).purged_early);
  }
  metrics_.bequeath(writes, piece);
  head_.has_outgoing = true;
  writes.put(key_of(Record::outgoing), pack(piece));
  return piece;
}

Result<> Store::forget_outgoing(const Id& id, uint64_t number, Timestamp now) {
  return transact(now, [&](WriteSet& writes) -> Result<> {
    WEIR_LET(stored, writes.get(key_of(Record::outgoing)));
    if (stored.empty()) return {};
    WEIR_LET(piece, unpack<Piece>(stored));
    if (piece.id != id || piece.number != number) return {};
    writes.remove(key_of(Record::outgoing));
    head_.has_outgoing = false;
    WEIR_TRY(write(writes));
    discard_dropped();
    return {};
  });
}

void Store::take_rows(WriteSet& writes, const Piece& piece, Timestamp now) {
  for (Piece::Rows rows : piece.rows) {
    rows.part.info.bundles_end = 0;
    rows.part.info.written = now;
    parts_of(rows.signal).add(writes, std::move(rows.part));
  }
  metrics_.inherit(writes, piece);
  for (size_t i = 0; i < std::min(dataset_count, piece.purged_early.size()); ++i) {
    datasets_.at(i).note_purged_early(piece.purged_early[i]);
    datasets_.at(i).save(writes);
  }
}

/// Each grain is an account of its own, and comes in its own blocks. So a block goes on into longer
/// periods only if its store had made none of it, and this one has made them already.
void Store::add_blocks(const Piece& piece, BlockWriter& blocks) const {
  for (const Piece::Block& handed : piece.blocks) {
    const Block block{BlockName::read(handed.name), handed.figures, handed.samples};
    const size_t own = block.name.grain;
    const Minute period = block.name.period;
    // What a roll-up that was cut short has left.
    if (!is_rolled(own, period, piece.rolled_until)) continue;
    const bool is_longest =
        own + 1 == period_lengths.size() || !is_rolled(own + 1, period, piece.rolled_until);
    for (size_t grain = own; grain < (is_longest ? period_lengths.size() : own + 1); ++grain) {
      if (is_rolled(grain, period, head_.rolled_until))
        blocks.add(static_cast<uint8_t>(grain), block);
    }
  }
}

}  // namespace weir::apm
