#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "messages/base/time.hpp"

namespace weir {

/// Decides when gathered items go out together: at a size, or when the first has waited enough.
template <class Item>
class Batcher {
 public:
  Batcher(uint64_t max_bytes, Duration max_wait) : max_bytes_(max_bytes), max_wait_(max_wait) {}

  /// Whether an item of this size must wait for the next batch.
  [[nodiscard]] bool would_overflow(uint64_t bytes) const {
    return !items_.empty() && bytes_ + bytes > max_bytes_;
  }

  void add(Item item, uint64_t bytes, Instant now) {
    if (items_.empty()) deadline_ = now + max_wait_;
    items_.push_back(std::move(item));
    bytes_ += bytes;
  }

  [[nodiscard]] bool due(Instant now) const {
    return !items_.empty() && (bytes_ >= max_bytes_ || now >= deadline_);
  }
  [[nodiscard]] std::optional<Instant> deadline() const {
    return items_.empty() ? std::nullopt : std::optional(deadline_);
  }

  std::vector<Item> take() {
    bytes_ = 0;
    return std::exchange(items_, {});
  }

 private:
  uint64_t max_bytes_;
  Duration max_wait_;
  std::vector<Item> items_;
  uint64_t bytes_ = 0;
  Instant deadline_;
};

}  // namespace weir
