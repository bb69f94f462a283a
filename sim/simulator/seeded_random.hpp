#pragma once

#include <random>

#include "messages/base/random.hpp"
#include "messages/base/time.hpp"

namespace weir::sim {

/// The same seed gives the same numbers on every machine. For one thread.
class SeededRandom final : public Random {
 public:
  explicit SeededRandom(uint64_t seed) : engine_(seed) {}

  uint64_t next() override { return engine_(); }

  bool one_in(uint64_t times) { return below(times) == 0; }
  Duration up_to(Duration longest) {
    return Duration(below(static_cast<uint64_t>(longest.count()) + 1));
  }

  template <class Items>
  const auto& pick(const Items& items) {
    return items[below(items.size())];
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace weir::sim
