#include "actors/plugins/filters/unescaped.hpp"

#include <algorithm>
#include <optional>

#include "messages/base/units.hpp"
#include "messages/codecs/text/escapes.hpp"

namespace weir {

namespace {

/// The last `size` bytes of a text, and the one that they stand for, if any.
struct LastEscape {
  size_t size = 0;
  std::optional<char> meaning;
};

bool may_have_escapes(std::string_view text) {
  const auto has = [&](auto part) { return text.find(part) != std::string_view::npos; };
  return has('\\') || has('%') || has('\x1b') || has("#0") || has("：") ||
         (has('&') && (has("&#") || has("&quot;") || has("&apos;") || has("&lt;") || has("&amp;")));
}

LastEscape numbered_escape(size_t size, std::string_view digits, int base) {
  const auto byte = parse_whole<uint8_t>(digits, base);
  return byte ? LastEscape{size, static_cast<char>(*byte)} : LastEscape();
}

LastEscape last_entity(std::string_view text) {
  text.remove_prefix(text.size() - std::min<size_t>(text.size(), 8));
  text.remove_prefix(std::min(text.rfind('&'), text.size()));
  for (const auto& [name, meaning] :
       {std::pair{"&quot;", '"'}, {"&apos;", '\''}, {"&lt;", '<'}, {"&gt;", '>'}, {"&amp;", '&'}}) {
    if (text == name) return {text.size(), meaning};
  }
  if (!text.starts_with("&#")) return {};
  const bool hex = text[2] == 'x' || text[2] == 'X';
  const size_t first = hex ? 3 : 2;
  return numbered_escape(text.size(), text.substr(first, text.size() - first - 1), hex ? 16 : 10);
}

LastEscape last_colour_code(std::string_view text) {
  const std::string_view head =
      text.substr(0, text.find_last_not_of("0123456789;", text.size() - 2) + 1);
  for (const std::string_view start : {"\x1b[", "\\033[", "\\e["}) {
    if (head.ends_with(start)) return {text.size() - head.size() + start.size(), std::nullopt};
  }
  return {};
}

LastEscape last_escape(std::string_view text) {
  const size_t size = text.size();
  if (size < 3) return {};
  if (text.ends_with("：")) return {3, ':'};  // The colon of Chinese and Japanese text.
  if (text.back() == ';') return last_entity(text);
  if (text.back() == 'm' || text.back() == 'K') return last_colour_code(text);
  if (text[size - 3] == '%') return numbered_escape(3, text.substr(size - 2), 16);
  // rsyslog writes a control character as #012. `&#039;` is an entity.
  if (size > 3 && text[size - 4] == '#' && text[size - 3] == '0' && text[size - 2] < '4' &&
      (size == 4 || text[size - 5] != '&'))
    return numbered_escape(4, text.substr(size - 3), 8);
  return {};
}

}  // namespace

Unescaped::Unescaped(std::string_view original) : original_(original) {
  if (!may_have_escapes(original)) return;
  text_.reserve(original.size());
  spellings_.reserve(original.size());
  for (size_t at = 0, end = 0; at < original.size(); at = end) {
    if (original[at] == '\\') {
      end += take_backslashes(original.substr(at));
    } else {
      text_.push_back(original[end++]);
    }
    while (spellings_.size() < text_.size())
      spellings_.push_back({static_cast<uint32_t>(at), static_cast<uint32_t>(end)});
    while (undo_last_escape()) {
    }
  }
}

/// It looks at what is unescaped already, so escapes may lie inside each other in any order.
bool Unescaped::undo_last_escape() {
  const auto [size, meaning] = last_escape(text_);
  if (size == 0) return false;
  const size_t kept = text_.size() - size;
  const Spelling whole{spellings_[kept].begin, spellings_.back().end};
  text_.resize(kept);
  spellings_.resize(kept);
  if (!meaning) return false;
  text_.push_back(*meaning);
  spellings_.push_back(whole);
  return true;
}

/// A run of them is one, however often it was doubled. Returns how much of `rest` it has read.
size_t Unescaped::take_backslashes(std::string_view rest) {
  const size_t run = std::min(rest.find_first_not_of('\\'), rest.size());
  size_t literal = run;
  if (run < rest.size() && (rest[run] == '"' || rest[run] == '\'')) {
    // Each level of quoting puts 1, 3, 7... before a quote. The others are text.
    literal = run & (run + 1);
    if (literal == 0) {
      text_.push_back(rest[run]);
      return run + 1;
    }
  } else if (const size_t length = put_escape(text_, rest.substr(run - 1)); length > 0) {
    return run - 1 + length;
  }
  text_.push_back('\\');
  return literal;
}

}  // namespace weir
