#include "messages/codecs/text/binary_text.hpp"

#include <kj/encoding.h>

#include <algorithm>

namespace weir {
namespace {

kj::ArrayPtr<const char> array_of(std::string_view text) { return {text.data(), text.size()}; }

std::optional<std::string> text_of(const kj::EncodingResult<kj::Array<kj::byte>>& bytes) {
  if (bytes.hadErrors) return std::nullopt;
  return std::string(bytes.begin(), bytes.end());
}

}  // namespace

std::string to_hex(std::string_view bytes) {
  std::string text(2 * bytes.size(), '\0');
  write_hex(bytes, text.data());
  return text;
}

void write_hex(std::string_view bytes, char* out) {
  constexpr std::string_view digits = "0123456789abcdef";
  for (const char c : bytes) {
    *out++ = digits[static_cast<uint8_t>(c) / 16];
    *out++ = digits[static_cast<uint8_t>(c) % 16];
  }
}

std::optional<std::string> from_hex(std::string_view text) {
  return text_of(kj::decodeHex(array_of(text)));
}

std::string to_base64(std::string_view bytes) {
  return kj::encodeBase64(array_of(bytes).asBytes()).cStr();
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string standard(text);
  std::ranges::replace(standard, '-', '+');
  std::ranges::replace(standard, '_', '/');
  return text_of(kj::decodeBase64(array_of(standard)));
}

}  // namespace weir
