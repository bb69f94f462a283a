#include "persistence/streams/epochs.hpp"

#include <algorithm>
#include <iterator>

namespace weir::streams {

bool is_foreign(const std::vector<Epoch>& epochs, uint64_t epoch) {
  const auto has_same_primary = [&](const Epoch& own) {
    return reign_of(own.number) == reign_of(epoch);
  };
  return epoch >> epoch_number::promotions_shift > 0 && epoch != UINT64_MAX &&
         std::ranges::none_of(epochs, has_same_primary);
}

uint64_t common_end(const StreamState::LogState& copy, const StreamState& original) {
  const auto same = std::ranges::find(original.logs, copy.id, &StreamState::LogState::id);
  if (same == original.logs.end()) return 0;
  uint64_t end = copy.tail;
  for (auto own = copy.epochs.rbegin(); own != copy.epochs.rend();
       end = std::min(end, own++->first)) {
    if (own->first >= end) continue;
    const auto later = std::ranges::find_if(
        same->epochs, [&](const Epoch& epoch) { return epoch.number > own->number; });
    // An epoch older than any that the original remembers is shared.
    if (later == same->epochs.begin() || std::prev(later)->number == own->number)
      return std::min(end, later == same->epochs.end() ? same->tail : later->first);
  }
  return end;
}

void cut_gap_at_epoch(std::vector<Entry>& entries, const std::vector<Epoch>& epochs) {
  for (auto entry = entries.begin(); entry != entries.end(); ++entry) {
    const auto next = std::ranges::upper_bound(epochs, entry->first, {}, &Epoch::first);
    if (entry->batch || next == epochs.end() || next->first >= entry->end) continue;
    entry->end = next->first;
    entries.erase(std::next(entry), entries.end());
    return;
  }
}

}  // namespace weir::streams
