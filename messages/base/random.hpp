#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace weir {

/// The identity of a producer or a log: 128 bits, random or derived from another id.
struct Id {
  uint64_t high = 0;
  uint64_t low = 0;

  auto operator<=>(const Id&) const = default;

  [[nodiscard]] std::string hex() const;

  /// An id that depends only on this one and `label`.
  [[nodiscard]] Id derive(std::string_view label) const;
};

/// The seam through which all randomness comes, so that the simulator can seed it.
class Random {
 public:
  virtual ~Random() = default;
  virtual uint64_t next() = 0;

  Id id() { return {next(), next()}; }

  /// A number from 0 up to, not including, `bound`.
  uint64_t below(uint64_t bound) { return bound == 0 ? 0 : next() % bound; }
};

/// The kernel's generator. Thread-safe.
class SystemRandom final : public Random {
 public:
  uint64_t next() override;
};

}  // namespace weir
