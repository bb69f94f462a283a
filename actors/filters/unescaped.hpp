#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace weir {

/// The bytes from `begin` up to `end` of a text.
struct TextRange {
  size_t begin = 0;
  size_t end = 0;

  friend auto operator<=>(const TextRange&, const TextRange&) = default;
};

/// A text without its backslash and percent escapes, however often it was escaped, that knows where
/// each of its bytes came from. It is for finding things, and reads `\\n` as a newline too.
class Unescaped {
 public:
  explicit Unescaped(std::string_view original);

  [[nodiscard]] std::string_view text() const { return starts_.empty() ? original_ : text_; }
  [[nodiscard]] bool differs() const { return !starts_.empty(); }
  [[nodiscard]] TextRange original(TextRange range) const {
    return starts_.empty() ? range : TextRange{starts_[range.begin], starts_[range.end]};
  }
  /// How many bytes spell the one at `at`. A quote has the same width as the one that closes it.
  [[nodiscard]] size_t width(size_t at) const {
    return starts_.empty() ? 1 : starts_[at + 1] - starts_[at];
  }

 private:
  size_t take_backslashes(std::string_view rest);

  std::string_view original_;
  std::string text_;
  std::vector<uint32_t> starts_;
};

}  // namespace weir
