#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace weir {

static_assert(std::endian::native == std::endian::little, "formats are written in host order");

/// XXH3, 64 bits. Part of the stored formats.
uint64_t checksum(std::string_view bytes, uint64_t seed = 0);

template <class Number>
void put_fixed(std::string& out, Number value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

inline void put_varint(std::string& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7U) out.push_back(static_cast<char>(value | 0x80U));
  out.push_back(static_cast<char>(value));
}

inline void put_signed(std::string& out, int64_t value) {
  const auto bits = static_cast<uint64_t>(value);
  put_varint(out, bits << 1U ^ (0 - (bits >> 63U)));
}

inline void put_sized(std::string& out, std::string_view bytes) {
  put_varint(out, bytes.size());
  out.append(bytes);
}

/// Reads untrusted bytes. Past the end it yields zeros and turns `ok()` false, so that a decoder
/// checks once after several reads.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool ok() const { return ok_; }
  [[nodiscard]] bool empty() const { return rest_.empty(); }
  [[nodiscard]] std::string_view rest() const { return rest_; }

  std::string_view take(uint64_t size) {
    if (size > rest_.size()) {
      ok_ = false;
      rest_.remove_prefix(rest_.size());
      return rest_;
    }
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  template <class Number>
  Number fixed() {
    Number value{};
    const std::string_view bytes = take(sizeof value);
    if (!bytes.empty()) std::memcpy(&value, bytes.data(), sizeof value);
    return value;
  }

  uint64_t varint() {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const auto byte = fixed<uint8_t>();
      value |= uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return value;
    }
    ok_ = false;
    return 0;
  }

  int64_t signed_varint() {
    const uint64_t bits = varint();
    return static_cast<int64_t>(bits >> 1U ^ (0 - (bits & 1U)));
  }

  std::string_view sized() { return take(varint()); }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

/// As protocols have numbers, and as keys must for them to sort.
template <class Number>
std::string big_endian(Number number) {
  std::string bytes;
  put_fixed(bytes, number);
  std::ranges::reverse(bytes);
  return bytes;
}

/// From the start of `bytes`; 0 if they are too few.
template <class Number>
Number read_big_endian(std::string_view bytes) {
  bytes = bytes.substr(0, sizeof(Number));
  return ByteReader(std::string(bytes.rbegin(), bytes.rend())).fixed<Number>();
}

}  // namespace weir
