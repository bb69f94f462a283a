#pragma once

#include <cstdint>
#include <cstring>

namespace weir {

/// Sixteen bytes, which operators work on at once.
using Lanes [[gnu::vector_size(16)]] = uint8_t;

[[gnu::always_inline]] inline Lanes lanes_at(const char* bytes) {
  Lanes lanes;
  std::memcpy(&lanes, bytes, sizeof lanes);
  return lanes;
}

/// A bit for each lane where a comparison holds; the first lane's is the lowest.
[[gnu::always_inline]] inline uint32_t bits_of(auto comparison) {
#ifdef __SSE2__
  using Chars [[gnu::vector_size(16)]] = char;
  return __builtin_ia32_pmovmskb128(reinterpret_cast<Chars>(comparison));
#else
  uint64_t halves[2];
  std::memcpy(halves, &comparison, sizeof halves);
  const auto gather = [](uint64_t half) {
    return static_cast<uint32_t>((half & 0x8040'2010'0804'0201U) * 0x0101'0101'0101'0101U >> 56U);
  };
  return gather(halves[0]) | gather(halves[1]) << 8U;
#endif
}

}  // namespace weir
