#include "persistence/streams/recent_entries.hpp"

namespace weir::streams {

void RecentEntries::add(uint32_t log, Entry entry) {
  bytes_ += entry.batch->weight();
  by_age_.emplace_back(log, entry.end);
  entries_.emplace(by_age_.back(), std::move(entry));
  while (bytes_ > max_bytes_) forget_oldest();
}

std::vector<Entry> RecentEntries::read(uint32_t log, uint64_t from, const ReadLimit& limit) const {
  std::vector<Entry> found;
  uint64_t weight = 0;
  for (auto at = entries_.upper_bound({log, from}); at != entries_.end(); ++at) {
    const Entry& entry = at->second;
    if (at->first.first != log || entry.first > from || from >= limit.until) break;
    found.push_back(entry);
    from = entry.end;
    weight += limit.weight_of(*entry.batch);
    if (weight >= limit.max_bytes) break;
  }
  return found;
}

void RecentEntries::forget_before(Timestamp time) {
  while (!by_age_.empty() && entries_.at(by_age_.front()).committed < time) forget_oldest();
}

void RecentEntries::forget_oldest() {
  const auto oldest = entries_.extract(by_age_.front());
  bytes_ -= oldest.mapped().batch->weight();
  by_age_.pop_front();
}

}  // namespace weir::streams
