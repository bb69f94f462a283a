#include "actors/replication/batch_cache.hpp"

#include <algorithm>

#include "persistence/streams/epochs.hpp"

namespace weir {
namespace {

uint64_t cost_of(const Entry& entry) { return entry.batch->bytes().size() + 512; }
uint64_t weight_of(const Entry& entry) { return entry.batch ? entry.batch->weight() : 0; }

}  // namespace

bool BatchCache::Kept::is_for(uint64_t epoch) const {
  return entry.epoch <= epoch && epoch <= log_epoch &&
         !streams::is_foreign({{entry.epoch}, {log_epoch}}, epoch);
}

void BatchCache::keep(const std::string& node, const StreamName& stream, const Chunk& chunk) {
  const Origin origin{node, stream, chunk.from.log};
  // A new epoch may have ended what is kept.
  const auto any = entries_.lower_bound({origin, 0});
  if (any != entries_.end() && any->first.first == origin &&
      any->second.log_epoch != chunk.from.epoch)
    clear();
  for (const Entry& entry : chunk.entries) {
    Key key{origin, entry.end};
    if (!entry.batch || !entries_.emplace(key, Kept{entry, chunk.from.epoch}).second) continue;
    bytes_ += cost_of(entry);
    by_age_.push_back(std::move(key));
  }
  for (; bytes_ > max_bytes_; by_age_.pop_front())
    bytes_ -= cost_of(entries_.extract(by_age_.front()).mapped().entry);
}

void BatchCache::distrust(const std::string& node) {
  if (std::ranges::any_of(by_age_, [&](const Key& key) { return std::get<0>(key.first) == node; }))
    clear();
}

std::optional<Chunk> BatchCache::find(const std::string& node, const Read& request) const {
  for (const Position& from : request.from) {
    const Origin origin{node, request.stream, from.log};
    auto at = entries_.upper_bound({origin, from.offset});
    if (at == entries_.end() || !at->second.is_for(from.epoch)) continue;
    Chunk chunk{{from.partition, from.log, at->second.log_epoch, from.offset}};
    for (uint64_t weight = 0; at != entries_.end() && at->first.first == origin &&
                              at->second.entry.first <= chunk.end() && weight <= request.max_bytes;
         ++at) {
      chunk.entries.push_back(at->second.entry);
      weight += weight_of(at->second.entry);
    }
    trim_to(chunk, request);
    if (!chunk.entries.empty()) return chunk;
  }
  return std::nullopt;
}

void trim_to(Chunk& chunk, const Read& request) {
  size_t count = 0;
  uint64_t weight = 0;
  for (const Entry& entry : chunk.entries) {
    weight += weight_of(entry);
    if (std::max(entry.first, chunk.from.offset) >= request.until ||
        (count > 0 && weight > request.max_bytes))
      break;
    ++count;
  }
  chunk.entries.resize(count);
}

}  // namespace weir
