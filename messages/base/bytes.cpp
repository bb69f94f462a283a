#include "messages/base/bytes.hpp"

#include <xxhash.h>

namespace weir {

uint64_t checksum(std::string_view bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

}  // namespace weir
