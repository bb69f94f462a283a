#include "actors/io/arrival_budget.hpp"

namespace weir {

void ArrivalBudget::hold(uint64_t id, uint64_t bytes, Instant now) {
  const uint64_t counted = bytes > own_bytes ? bytes : 0;
  if (counted == 0 && turn_ != id) {
    holders_.erase(id);
    return;
  }
  Holder& holder = holders_.try_emplace(id, Holder{.progress_at = now}).first->second;
  holder.bytes = counted;
  holder.grant = credit_.take(counted);
}

void ArrivalBudget::moved(uint64_t id, uint64_t bytes, Instant now) {
  const auto found = holders_.find(id);
  if (found == holders_.end() || (found->second.moved_bytes += bytes) < progress_bytes) return;
  found->second.moved_bytes = 0;
  found->second.progress_at = now;
}

void ArrivalBudget::release(uint64_t id) {
  holders_.erase(id);
  stop_waiting(id);
  if (turn_ == id) turn_.reset();
}

void ArrivalBudget::wait(uint64_t id) {
  if (!is_waiting(id)) places_[id] = waiting_.insert(waiting_.end(), id);
}

void ArrivalBudget::stop_waiting(uint64_t id) {
  if (const auto place = places_.extract(id)) waiting_.erase(place.mapped());
}

std::optional<uint64_t> ArrivalBudget::next_reader(Instant now) {
  if (waiting_.empty()) return std::nullopt;
  uint64_t id = waiting_.front();
  if (turn_ && is_waiting(*turn_)) {
    id = *turn_;
  } else if (credit_.available() == 0) {
    if (turn_) return std::nullopt;
    // The one that will free most. Else the newest, which no crowd of stalled ones can keep out.
    id = waiting_.back();
    uint64_t most = 0;
    for (const auto& [other, holder] : holders_) {
      if (holder.bytes <= most || !is_waiting(other)) continue;
      id = other;
      most = holder.bytes;
    }
    turn_ = id;
    holders_.try_emplace(id, Holder{.progress_at = now});
  }
  stop_waiting(id);
  return id;
}

std::vector<uint64_t> ArrivalBudget::stalled(Instant now, Duration after) {
  if (turn_ && now - holders_.at(*turn_).progress_at >= after) turn_.reset();
  std::vector<uint64_t> found;
  if (!is_over(1)) return found;
  uint64_t unhindered_bytes = 0;
  for (const auto& [id, holder] : holders_) {
    if (!is_waiting(id)) unhindered_bytes += holder.bytes;
    if (holder.bytes > 0 && now - holder.progress_at >= after) found.push_back(id);
  }
  // One that waits for memory has more to send. It is spared if the others hold enough, since each
  // of those will soon have finished or stalled.
  if (2 * unhindered_bytes >= credit_.used())
    std::erase_if(found, [&](uint64_t id) { return is_waiting(id); });
  return found;
}

}  // namespace weir
