#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "messages/base/lanes.hpp"
#include "messages/base/result.hpp"
#include "messages/codecs/text/escapes.hpp"
#include "messages/model/event.hpp"

namespace weir {

/// Walks JSON in place, so that it needs no memory beside the text.
///
/// It is strict about structure and lenient about values, since one odd value must not void the
/// rest: a string may hold any bytes and escapes, and a word such as NaN may stand for a number.
/// A comma may follow the last item.
/// After a fault it is at the end of the text, and `finish` names the fault.
class JsonScanner {
 public:
  explicit JsonScanner(std::string_view json)
      : begin_(json.data()), at_(begin_), end_(begin_ + json.size()) {}

  /// The first character of the next value, or 0 at the end.
  char peek() {
    for (; at_ < end_; ++at_, spread_ = true) {
      if (*at_ > ' ' || (*at_ != ' ' && *at_ != '\n' && *at_ != '\r' && *at_ != '\t')) return *at_;
    }
    return '\0';
  }

  /// Calls `visit(key)` for each member of an object. It must take the value.
  template <class Visitor>
  void members(Visitor visit) {
    std::string storage;
    sequence('{', '}', [&] {
      if (peek() != '"') return stop("expected a key in quotes");
      const std::string_view key = text(storage);
      if (!take(':')) return stop("expected ':'");
      // A template leaves nothing where its variable is unset.
      if (const char next = peek(); next != ',' && next != '}') visit(key);
    });
  }

  /// Calls `visit()` for each item of a list. It must take the item.
  template <class Visitor>
  void items(Visitor visit) {
    sequence('[', ']', visit);
  }

  /// Takes a string, which `peek` has found. `storage` holds it if it has escapes.
  std::string_view text(std::string& storage) {
    bool escaped = false;
    const std::string_view quoted = raw_text(escaped);
    if (!escaped) return quoted;
    unescape(quoted, storage);
    return storage;
  }

  /// Takes any value, and gives it as JSON on one line. Numbers keep their spelling.
  std::string_view compact(std::string& storage);

  /// Takes any value; nothing for null. A list or an object is given as JSON, and a number that
  /// neither 64 bits nor a double hold, or any other word, as text.
  std::optional<Value> value(std::string& storage) {
    const char first = peek();
    if (first == '"') return text(storage);
    if (first == '[' || first == '{') return compact(storage);
    return value_of(word());
  }

  void skip();

  /// Gives up for a reason of the caller's. The first reason counts.
  void stop(const char* reason);
  [[nodiscard]] bool ok() const { return fault_ == nullptr; }
  /// An error unless all of the text has been taken.
  Result<> finish();

 private:
  static constexpr int deepest = 1024;

  static std::optional<Value> value_of(std::string_view word);
  std::string_view word();

  bool take(char wanted) {
    if (peek() != wanted) return false;
    ++at_;
    return true;
  }

  template <class Step>
  void sequence(char open, char close, Step step) {
    if (!take(open)) return stop(open == '{' ? "expected an object" : "expected a list");
    if (take(close)) return;
    if (++depth_ > deepest) return stop("it is nested too deeply");
    do {
      step();
    } while (take(',') && peek() != close);
    if (!take(close)) stop(close == '}' ? "expected ',' or '}'" : "expected ',' or ']'");
    --depth_;
  }

  std::string_view raw_text(bool& escaped) {
    const char* start = ++at_;
    for (const char* at = start; at < end_; ++at) {
      // Sixteen bytes at a time, up to one that needs a look.
      for (; end_ - at > 16; at += 16) {
        const Lanes bytes = lanes_at(at);
        const uint32_t special = bits_of((bytes == '"') | (bytes == '\\') | (bytes < ' '));
        if (special == 0) continue;
        at += std::countr_zero(special);
        break;
      }
      if (*at == '"') {
        at_ = at + 1;
        return {start, static_cast<size_t>(at - start)};
      }
      if (*at == '\\' && at + 1 < end_) {
        escaped = true;
        ++at;
      }
      if (*at == '\n' || *at == '\r') spread_ = true;
    }
    stop("a quote is never closed");
    return {};
  }

  const char* begin_;
  const char* at_;
  const char* end_;
  int depth_ = 0;
  bool spread_ = false;  ///< Whether it has passed blanks or line ends that `compact` must remove.
  const char* fault_ = nullptr;
  size_t fault_at_ = 0;
};

}  // namespace weir
