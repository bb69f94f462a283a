#include "actors/replication/leases.hpp"

namespace weir {

void Leases::learn(const Cursor& cursor, uint64_t offset) {
  if (std::exchange(generation_, cursor.generation).value_or(cursor.generation) !=
      cursor.generation) {
    for (const auto* members : {&held_, &released_}) {
      for (const auto& [member, ranges] : *members) {
        for (const Range& range : ranges) add_range(lost_[member], range);
      }
    }
    held_.clear();
    released_.clear();
  }
  // A store that has recovered from a failed write may know less than it did.
  committed_.clear();
  add_range(committed_, {0, offset});
  for (const Range& range : cursor.settled) add_range(committed_, range);
  for (auto& [member, ranges] : held_) remove_range(ranges, {0, offset});
  std::erase_if(held_, [](const auto& entry) { return entry.second.empty(); });
}

Range Leases::first_free() const {
  Ranges taken = committed_;
  for (const auto& [member, ranges] : held_) {
    for (const Range& range : ranges) add_range(taken, range);
  }
  return first_gap(taken, 0);
}

void Leases::release(const Id& member) {
  const auto leased = held_.extract(member);
  if (!leased) return;
  for (const Range& range : leased.mapped()) add_range(released_[member], range);
}

void Leases::grant(const Id& member, Range range) {
  constexpr size_t most_former_members = 1024;
  add_range(held_[member], range);
  for (auto& [other, ranges] : released_) {
    if (remove_range(ranges, range) && other != member) add_range(lost_[other], range);
  }
  std::erase_if(released_, [](const auto& entry) { return entry.second.empty(); });
  if (const auto own = lost_.find(member); own != lost_.end()) remove_range(own->second, range);
  if (lost_.size() > most_former_members) lost_.erase(lost_.begin());
}

bool Leases::check(const Id& member, Range range) {
  const auto lost = lost_.find(member);
  const auto is_anothers = [&](const auto& entry) {
    Ranges theirs = entry.second;
    return entry.first != member && remove_range(theirs, range);
  };
  const bool has_lost = lost != lost_.end() && remove_range(lost->second, range);
  if (!has_lost && std::ranges::none_of(held_, is_anothers)) return true;
  // It will not commit them again, so what it still holds of them would be held for ever.
  if (const auto own = held_.find(member); own != held_.end()) remove_range(own->second, range);
  return false;
}

void Leases::settle(const Id& member, Range range) {
  for (auto* members : {&held_, &released_}) {
    const auto own = members->find(member);
    if (own == members->end()) continue;
    for (const Range& had : own->second)
      add_range(committed_, {std::max(had.first, range.first), std::min(had.end, range.end)});
    remove_range(own->second, range);
    if (own->second.empty()) members->erase(own);
  }
}

size_t Leases::fragments() const {
  size_t count = committed_.size();
  for (const auto& [member, ranges] : held_) count += ranges.size();
  return count;
}

}  // namespace weir
