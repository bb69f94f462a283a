#pragma once

#include <deque>
#include <unordered_map>

#include "messages/base/time.hpp"

namespace weir {

/// Counts keys, each within a window that opens when it is first seen. Past `most_keys` the oldest
/// is forgotten early.
class RecentKeys {
 public:
  RecentKeys(Duration window, uint64_t most_keys) : window_(window), most_keys_(most_keys) {}

  /// Returns how often the key has now been seen.
  uint64_t count(uint64_t key, Timestamp now) {
    const auto is_over = [&](Timestamp opened) { return now - opened >= window_ || now < opened; };
    while (!opened_.empty() && is_over(opened_.front().first)) forget_oldest();
    const auto [entry, fresh] = counts_.try_emplace(key);
    const uint64_t times = ++entry->second;
    if (fresh) opened_.emplace_back(now, key);
    if (opened_.size() > most_keys_) forget_oldest();
    return times;
  }

  /// Takes back one `count`.
  void uncount(uint64_t key) {
    if (const auto entry = counts_.find(key); entry != counts_.end() && entry->second > 0)
      --entry->second;
  }

 private:
  void forget_oldest() {
    counts_.erase(opened_.front().second);
    opened_.pop_front();
  }

  Duration window_;
  uint64_t most_keys_;
  std::unordered_map<uint64_t, uint64_t> counts_;
  std::deque<std::pair<Timestamp, uint64_t>> opened_;
};

}  // namespace weir
