#include "messages/logsql/needle.hpp"

#include <cstdint>
#include <cstring>

#include "messages/base/lanes.hpp"
#include "messages/base/text.hpp"

namespace weir::logsql {
namespace {

Lanes in_all_lanes(uint8_t byte) { return Lanes{} + byte; }

/// Finds one byte of a needle, at its distance from the start.
struct Probe {
  Probe(const std::string& text, size_t at, bool any_case)
      : distance(at),
        wanted(in_all_lanes(text[at])),
        case_bit(in_all_lanes(any_case && is_letter(text[at]) ? 0x20 : 0)) {}

  [[gnu::always_inline]] auto operator()(const char* place) const {
    return (lanes_at(place + distance) | case_bit) == wanted;
  }

  size_t distance;
  Lanes wanted;
  Lanes case_bit;
};

}  // namespace

Needle::Needle(std::string text, bool any_case) : text_(std::move(text)), any_case_(any_case) {}

bool Needle::is_at(const char* place) const {
  if (!any_case_) return std::memcmp(place, text_.data(), text_.size()) == 0;
  return std::equal(text_.begin(), text_.end(), place,
                    [](char a, char b) { return a == to_lower(b); });
}

size_t Needle::find(std::string_view haystack, size_t from) const {
  if (haystack.size() < text_.size()) return std::string_view::npos;
  const size_t places = haystack.size() - text_.size() + 1;
  const char* bytes = haystack.data();
  if (text_.size() > 256 && !any_case_ && from < places) {
    // Its time is linear, whatever repeats in the two.
    const void* hit = memmem(bytes + from, haystack.size() - from, text_.data(), text_.size());
    return hit == nullptr ? std::string_view::npos : static_cast<const char*>(hit) - bytes;
  }
  const Probe first(text_, 0, any_case_);
  const Probe last(text_, text_.size() - 1, any_case_);
  for (; from + 32 <= places; from += 32) {
    const char* at = bytes + from;
    uint32_t hits = bits_of(first(at) & last(at)) | bits_of(first(at + 16) & last(at + 16)) << 16U;
    for (; hits != 0; hits &= hits - 1) {
      if (const int lane = __builtin_ctz(hits); is_at(at + lane)) return from + lane;
    }
  }
  const auto start = static_cast<char>(first.wanted[0]);
  const auto case_bit = static_cast<char>(first.case_bit[0]);
  for (; from < places; ++from) {
    if ((bytes[from] | case_bit) == start && is_at(bytes + from)) return from;
  }
  return std::string_view::npos;
}

}  // namespace weir::logsql
