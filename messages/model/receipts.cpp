#include "messages/model/receipts.hpp"

#include <algorithm>

#include "messages/base/lookup.hpp"

namespace weir {
namespace {

size_t memory_of(const Receipt& receipt) {
  constexpr size_t overhead = 128;
  return receipt.numbers.empty() ? 0 : overhead + receipt.numbers.size() * sizeof(Range);
}

Id source_of(const Run& run, const Id& reader) {
  return {run.producer.high ^ reader.high, run.producer.low ^ reader.low};
}

}  // namespace

void Receipts::add(const Events& events) {
  for_each_run(events.batch, events.indices, [&](const Run& run, uint64_t /*first_index*/) {
    const Id source = source_of(run, events.reader);
    const Range sequences{run.first_sequence, run.first_sequence + run.span};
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
  for_each_run(events.batch, events.indices, [&](const Run& run, uint64_t first_index) {
    const auto known = receipts_.find(source_of(run, events.reader));
    if (known == receipts_.end() || known->second.until <= events.committed) return;
    const auto index_of = [&](uint64_t sequence) {
      const uint64_t before = std::max(sequence, run.first_sequence) - run.first_sequence;
      return first_index + std::min<uint64_t>(before, run.count);
    };
    for (const Range& had : known->second.numbers)
      add_range(repeats, {index_of(had.first), index_of(had.end)});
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

std::vector<Receipt> Receipts::all() const { return values_of(receipts_); }

}  // namespace weir
