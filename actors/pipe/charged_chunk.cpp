#include "actors/pipe/charged_chunk.hpp"

#include <algorithm>

#include "messages/codecs/batch.hpp"

namespace weir {
namespace {

/// So many stalled readers' pieces take as much as the pool has.
constexpr uint64_t pieces_in_pool = 512;
constexpr uint64_t gap_bytes = 256;

uint64_t weight_of(const Entry& entry) { return entry.batch ? entry.batch->weight() : gap_bytes; }

/// The events from offset `from` on that fit in about `bytes`, at least one.
Entry piece_of(const Entry& entry, uint64_t from, uint64_t bytes) {
  const auto events = entry.inflate();
  // Its reader reports the damage.
  if (!events) return entry;
  const auto begin = static_cast<uint32_t>(from - entry.first);
  const uint64_t share = std::max<uint64_t>(1, bytes * entry.batch->count() / weight_of(entry));
  const auto end = static_cast<uint32_t>(std::min<uint64_t>(begin + share, entry.batch->count()));
  PayloadBuilder builder;
  (*events)->for_each(begin, end,
                      [&](uint32_t /*index*/, const Event& event) { builder.add(event); });
  Entry piece{from, entry.first + end, entry.epoch, entry.committed, nullptr, builder.finish()};
  std::vector<Run> runs;
  for_each_run(entry.batch->header(), {begin, end}, [&](const Run& run, uint64_t /*first_index*/) {
    if (run.count > 0) runs.push_back(run);
  });
  piece.batch = seal_batch(entry.batch->header().tenant, runs, *piece.events);
  return piece;
}

}  // namespace

ChargedChunk charge(Chunk chunk, const Credit& window, const Credit& pool, bool may_cut) {
  ChargedChunk charged;
  const uint64_t piece_bytes = pool.limit() / pieces_in_pool;
  for (Entry& entry : chunk.entries) {
    if (window.available() == 0 || charged.cut) break;
    if (pool.used() >= 2 * pool.limit() && window.used() + weight_of(entry) > piece_bytes) {
      if (window.used() > 0) break;
      if (may_cut && entry.batch) {
        const uint64_t end = entry.end;
        entry = piece_of(entry, std::max(entry.first, chunk.from.offset), piece_bytes);
        charged.cut = entry.end < end;
      }
    }
    charged.grants.push_back(window.take(weight_of(entry)));
  }
  charged.refused = charged.grants.empty() && !chunk.entries.empty();
  chunk.entries.resize(charged.grants.size());
  charged.chunk = std::move(chunk);
  return charged;
}

}  // namespace weir
