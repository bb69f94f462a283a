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

/// A text without its colour codes and its escapes (backslash, percent, HTML's and rsyslog's),
/// however often it was escaped, that knows where each of its bytes came from. It is for finding
/// things, and reads `\\n` as a newline too.
class Unescaped {
 public:
  explicit Unescaped(std::string_view original);

  [[nodiscard]] std::string_view text() const { return differs() ? text_ : original_; }
  [[nodiscard]] bool differs() const { return !spellings_.empty(); }
  [[nodiscard]] TextRange original(TextRange range) const {
    if (!differs()) return range;
    if (range.begin >= range.end) return {};
    return {spellings_[range.begin].begin, spellings_[range.end - 1].end};
  }
  /// How many bytes spell the one at `at`. A quote has the same width as the one that closes it.
  [[nodiscard]] size_t width(size_t at) const {
    return differs() ? spellings_[at].end - spellings_[at].begin : 1;
  }

 private:
  struct Spelling {
    uint32_t begin = 0;
    uint32_t end = 0;
  };

  size_t take_backslashes(std::string_view rest);
  bool undo_last_escape();

  std::string_view original_;
  std::string text_;
  std::vector<Spelling> spellings_;  ///< Of each byte of `text_`.
};

}  // namespace weir
