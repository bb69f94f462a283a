#include "actors/runtime/credit.hpp"

#include <algorithm>

namespace weir {

Credit::Grant& Credit::Grant::operator=(Grant other) noexcept {
  std::swap(pool_, other.pool_);
  std::swap(bytes_, other.bytes_);
  return *this;
}

Credit::Grant::~Grant() {
  for (Pool* pool = pool_.get(); pool != nullptr; pool = pool->parent.get()) {
    pool->used_bytes -= bytes_;
  }
}

Credit::Credit(uint64_t limit_bytes, uint64_t floor_bytes) {
  pool_->limit_bytes = limit_bytes;
  pool_->floor_bytes = std::min(limit_bytes, floor_bytes);
}

Credit Credit::window(uint64_t limit_bytes) const {
  Credit child(limit_bytes, pool_->floor_bytes);
  child.pool_->parent = pool_;
  return child;
}

uint64_t Credit::available() const {
  uint64_t least = UINT64_MAX;
  for (const Pool* pool = pool_.get(); pool != nullptr; pool = pool->parent.get()) {
    least =
        std::min(least, pool->limit_bytes - std::min(pool->limit_bytes, pool->used_bytes.load()));
  }
  return std::max(least, pool_->floor_bytes - std::min(pool_->floor_bytes, used()));
}

Credit::Grant Credit::take(uint64_t bytes) const {
  for (Pool* pool = pool_.get(); pool != nullptr; pool = pool->parent.get()) {
    pool->used_bytes += bytes;
  }
  Grant grant;
  grant.pool_ = pool_;
  grant.bytes_ = bytes;
  return grant;
}

MemoryBudget::MemoryBudget(uint64_t bytes)
    : intake(bytes / 2, bytes / 256 + 1),
      delivery(bytes / 2, bytes / 256 + 1),
      read_ahead(bytes / 2, 0),
      arriving(bytes / 2, bytes / 256 + 1),
      arrived(bytes / 4, bytes / 256 + 1) {}

}  // namespace weir
