#include "messages/model/receipts.hpp"

#include <algorithm>

namespace weir {
namespace {

size_t memory_of(const Receipt& receipt) {
  constexpr size_t overhead = 128;
  return receipt.numbers.empty() ? 0 : overhead + receipt.numbers.size() * sizeof(Range);
}

/// Calls `visit(source, sequences, indices)` for each run's part of the events.
template <class Visitor>
void for_each_part(const Receipts::Events& events, Visitor visit) {
  uint64_t run_at = 0;
  for (const Run& run : events.batch.runs) {
    const uint64_t first = std::max(run_at, events.indices.first);
    const uint64_t end = std::min(run_at + run.count, events.indices.end);
    if (first < end || (run.count == 0 && first == end)) {
      // Numbers whose events a gatherer's filter has removed would be gaps for good.
      const uint64_t used = end == run_at + run.count ? run.span : end - run_at;
      visit(Id{run.producer.high ^ events.reader.high, run.producer.low ^ events.reader.low},
            Range{run.first_sequence + first - run_at, run.first_sequence + used},
            Range{first, end});
    }
    run_at += run.count;
  }
}

}  // namespace

void Receipts::add(const Events& events) {
  for_each_part(events, [&](const Id& source, Range sequences, Range /*indices*/) {
    const auto known = receipts_.find(source);
    if (known != receipts_.end() && known->second.until <= events.committed)
      bytes_ -= memory_of(receipts_.extract(known).mapped());
    add(Receipt{source, {sequences}, events.committed + events.horizon});
  });
}

void Receipts::add(const Receipt& receipt) {
  if (receipt.numbers.empty()) return;
  Receipt& own = receipts_[receipt.source];
  bytes_ -= memory_of(own);
  bool changed = receipt.until > own.until;
  own.source = receipt.source;
  own.until = std::max(own.until, receipt.until);
  for (const Range& range : receipt.numbers) {
    if (!add_range(own.numbers, range).empty()) changed = true;
    if (own.numbers.size() > most_ranges) own.numbers.erase(own.numbers.begin());
  }
  bytes_ += memory_of(own);
  if (changed) changed_.insert(receipt.source);
}

Ranges Receipts::repeats_among(const Events& events) const {
  Ranges repeats;
  for_each_part(events, [&](const Id& source, Range sequences, Range indices) {
    const auto known = receipts_.find(source);
    if (known == receipts_.end() || known->second.until <= events.committed) return;
    for (const Range& had : known->second.numbers) {
      if (had.end <= sequences.first || had.first >= sequences.end) continue;
      const auto index_of = [&](uint64_t sequence) {
        return std::min(indices.end, indices.first + (sequence - sequences.first));
      };
      add_range(repeats, {index_of(std::max(had.first, sequences.first)),
                          index_of(std::min(had.end, sequences.end))});
    }
  });
  return repeats;
}

Ranges Receipts::numbers_of(const Id& source) const {
  const auto known = receipts_.find(source);
  return known == receipts_.end() ? Ranges() : known->second.numbers;
}

void Receipts::restore(const Receipt& receipt) {
  const bool was_changed = changed_.contains(receipt.source);
  add(receipt);
  if (!was_changed) changed_.erase(receipt.source);
}

void Receipts::trim(Timestamp now) {
  trimmed_ = now;
  std::vector<std::pair<Timestamp, Id>> by_age;
  by_age.reserve(receipts_.size());
  for (const auto& [source, receipt] : receipts_) by_age.emplace_back(receipt.until, source);
  std::ranges::sort(by_age);
  // Some more than is needed, so that this is seldom done.
  const size_t goal = bytes_ > most_bytes ? most_bytes / 8 * 7 : most_bytes;
  for (const auto& [until, source] : by_age) {
    if (until > now && bytes_ <= goal) break;
    bytes_ -= memory_of(receipts_.extract(source).mapped());
    changed_.insert(source);
  }
}

std::vector<Receipt> Receipts::take_changes(Timestamp now) {
  if (bytes_ > most_bytes || now < trimmed_ || now > trimmed_ + 1h) trim(now);
  std::vector<Receipt> changes;
  for (const Id& source : std::exchange(changed_, {})) {
    const auto known = receipts_.find(source);
    changes.push_back(known == receipts_.end() ? Receipt{source} : known->second);
  }
  return changes;
}

void Receipts::put_back(const std::vector<Receipt>& changes) {
  for (const Receipt& change : changes) changed_.insert(change.source);
}

std::vector<Receipt> Receipts::all() const {
  std::vector<Receipt> each;
  each.reserve(receipts_.size());
  for (const auto& [source, receipt] : receipts_) each.push_back(receipt);
  return each;
}

}  // namespace weir
