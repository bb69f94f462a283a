#include "messages/base/random.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "messages/base/bytes.hpp"
#include "messages/base/result.hpp"

namespace weir {

std::string Id::hex() const { return fmt::format("{:016x}{:016x}", high, low); }

Id Id::derive(std::string_view label) const {
  return {checksum(label, high), checksum(label, low)};
}

uint64_t SystemRandom::next() {
  uint64_t bits = 0;
  require(getentropy(&bits, sizeof bits) == 0, "the kernel supplies random bytes");
  return bits;
}

}  // namespace weir
