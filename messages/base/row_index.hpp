#pragma once

#include <vector>

#include "messages/base/bytes.hpp"

namespace weir {

/// Finds rows by their member `bytes`. Series are too many for the caches, and this takes two
/// misses where `std::unordered_map` takes four.
template <class Row>
class RowIndex {
 public:
  /// If there is none, `make()` gives a row that stays where it is, or null.
  template <class Maker>
  Row* find_or_add(std::string_view bytes, uint64_t hash, Maker make) {
    if (2 * count_ >= slots_.size()) grow();
    for (size_t at = hash;; ++at) {
      Slot& slot = slots_[at & (slots_.size() - 1)];
      if (slot.row == nullptr) {
        slot = {hash, make()};
        count_ += slot.row != nullptr ? 1 : 0;
        return slot.row;
      }
      if (slot.hash == hash && slot.row->bytes == bytes) return slot.row;
    }
  }

  void prefetch(uint64_t hash) const { __builtin_prefetch(&slots_[hash & (slots_.size() - 1)]); }

  /// The first row with this hash, or null.
  [[nodiscard]] const Row* guess(uint64_t hash) const {
    for (size_t at = hash;; ++at) {
      const Slot& slot = slots_[at & (slots_.size() - 1)];
      if (slot.row == nullptr || slot.hash == hash) return slot.row;
    }
  }

 private:
  struct Slot {
    uint64_t hash = 0;
    Row* row = nullptr;
  };

  void grow() {
    std::vector<Slot> larger(2 * slots_.size());
    for (const Slot& slot : slots_) {
      if (slot.row == nullptr) continue;
      size_t at = slot.hash;
      while (larger[at & (larger.size() - 1)].row != nullptr) ++at;
      larger[at & (larger.size() - 1)] = slot;
    }
    slots_ = std::move(larger);
  }

  std::vector<Slot> slots_{16};
  size_t count_ = 0;
};

}  // namespace weir
