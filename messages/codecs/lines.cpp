#include "messages/codecs/lines.hpp"

#include <algorithm>
#include <span>

namespace weir {
namespace {

constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";
constexpr size_t npos = std::string_view::npos;

/// Looks at the start of a text, and removes a byte order mark from it.
TextEncoding take_encoding(std::string_view& text) {
  if (text.starts_with(utf8_mark)) {
    text.remove_prefix(utf8_mark.size());
    return TextEncoding::bytes;
  }
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    const bool little = text[0] == '\xFF';
    text.remove_prefix(2);
    return little ? TextEncoding::utf16le : TextEncoding::utf16be;
  }
  if (text.size() < 4) return TextEncoding::bytes;
  const auto zero = [&](size_t i) { return text[i] == '\0'; };
  if (!zero(0) && zero(1) && !zero(2) && zero(3)) return TextEncoding::utf16le;
  if (zero(0) && !zero(1) && zero(2) && !zero(3)) return TextEncoding::utf16be;
  return TextEncoding::bytes;
}

uint32_t unit_at(std::string_view text, size_t at, TextEncoding encoding) {
  const uint32_t first = static_cast<uint8_t>(text[at]);
  const uint32_t second = static_cast<uint8_t>(text[at + 1]);
  return encoding == TextEncoding::utf16le ? second << 8U | first : first << 8U | second;
}

bool is_high_surrogate(uint32_t unit) { return unit >= 0xD800 && unit < 0xDC00; }
bool is_low_surrogate(uint32_t unit) { return unit >= 0xDC00 && unit < 0xE000; }

void put_utf8(std::string& out, uint32_t point) {
  if (point < 0x80) return out.push_back(static_cast<char>(point));
  const unsigned following = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  out.push_back(static_cast<char>(0xFF80U >> following | point >> (6 * following)));
  for (unsigned i = following; i-- > 0;) {
    out.push_back(static_cast<char>(0x80U | (point >> (6 * i) & 0x3FU)));
  }
}

/// Unpaired surrogates and a last odd byte become U+FFFD.
std::string utf16_to_utf8(std::string_view text, TextEncoding encoding) {
  constexpr uint32_t replacement = 0xFFFD;
  std::string out;
  out.reserve(text.size() / 2);
  for (size_t at = 0; at + 1 < text.size(); at += 2) {
    uint32_t point = unit_at(text, at, encoding);
    const uint32_t next = at + 3 < text.size() ? unit_at(text, at + 2, encoding) : 0;
    if (is_high_surrogate(point) && is_low_surrogate(next)) {
      point = 0x10000 + ((point - 0xD800) << 10U) + (next - 0xDC00);
      at += 2;
    } else if (is_high_surrogate(point) || is_low_surrogate(point)) {
      point = replacement;
    }
    put_utf8(out, point);
  }
  if (text.size() % 2 != 0) put_utf8(out, replacement);
  return out;
}

/// In blocks of a fixed size, which the compiler turns into vector instructions.
uint32_t count_newlines(std::string_view text) {
  constexpr size_t block = 128;
  uint32_t count = 0;
  for (; text.size() >= block; text.remove_prefix(block)) {
    uint8_t in_block = 0;
    for (const char c : std::span<const char, block>(text.data(), block))
      in_block = static_cast<uint8_t>(in_block + (c == '\n' ? 1 : 0));
    count += in_block;
  }
  return count + static_cast<uint32_t>(std::ranges::count(text, '\n'));
}

/// At most `limit` bytes, and not ending inside a UTF-8 character.
size_t cut_point(std::string_view line, size_t limit) {
  if (line.size() <= limit) return line.size();
  for (size_t at = limit; at > 0 && at + 3 >= limit; --at) {
    if ((static_cast<uint8_t>(line[at]) & 0xC0U) != 0x80) return at;
  }
  return limit;
}

}  // namespace

struct LineSplitter::Output {
  const Event& like;
  PayloadBuilder& builder;
  size_t max_body_bytes;

  void add(std::string_view body, bool cut) const {
    if (!cut) return builder.add({like.kind, like.time, like.attributes, body});
    AttributeList marked(like.attributes);
    builder.add({like.kind, like.time, marked.add(cut_attribute, true).view(), body});
  }
};

size_t LineSplitter::split(std::string_view input, Rest rest, const Event& like,
                           PayloadBuilder& out) {
  const size_t offered = input.size();
  if (state_.encoding == TextEncoding::unknown && !detect_encoding(input, rest)) return 0;
  // The limit is on the line alone: what Weir adds to it is not its writer's doing.
  Output output{like, out, max_event_bytes_};
  if (state_.encoding == TextEncoding::bytes) {
    split_bytes(input, rest, output);
  } else {
    split_utf16(input, rest, output);
  }
  searched_bytes_ = input.size();
  return offered - input.size();
}

bool LineSplitter::detect_encoding(std::string_view& input, Rest rest) {
  const bool too_short = input.size() < 4 && rest == Rest::wait &&
                         (!input.ends_with('\n') || input.find('\0') != npos);
  if (input.empty() || too_short) return false;
  state_.encoding = take_encoding(input);
  return true;
}

void LineSplitter::split_bytes(std::string_view& input, Rest rest, Output& out) {
  // Lines that need no change are passed on as one block.
  const char* block = input.data();
  uint32_t block_count = 0;
  const auto flush_block = [&] {
    const std::string_view lines(block, static_cast<size_t>(input.data() - block));
    out.builder.add_lines({out.like.kind, out.like.time, out.like.attributes, lines}, block_count);
    block_count = 0;
  };
  size_t end = input.find('\n', std::min(searched_bytes_, input.size()));
  if (end != npos && input.size() <= out.max_body_bytes && !state_.mid_line &&
      input.find('\r') == npos) {
    // None can need a change, so they are only counted.
    block_count = count_newlines(input);
    input.remove_prefix(input.rfind('\n') + 1);
    end = npos;
  }
  for (; end != npos; end = input.find('\n')) {
    const bool plain =
        end <= out.max_body_bytes && !state_.mid_line && (end == 0 || input[end - 1] != '\r');
    if (plain) {
      ++block_count;
    } else {
      flush_block();
      emit(input.substr(0, end), true, out);
      block = input.data() + end + 1;
    }
    input.remove_prefix(end + 1);
  }
  flush_block();

  size_t taken = rest == Rest::wait ? 0 : input.size();
  const bool discarding = state_.mid_line && overlong_ == Overlong::refuse;
  // One byte over the limit may yet be the CR of a line that just fits.
  if (rest == Rest::wait && (discarding || input.size() > out.max_body_bytes + 1)) {
    taken = overlong_ == Overlong::cut ? cut_point(input, out.max_body_bytes) : input.size();
  }
  if (taken > 0) emit(input.substr(0, taken), rest == Rest::finish, out);
  input.remove_prefix(taken);
}

void LineSplitter::split_utf16(std::string_view& input, Rest rest, Output& out) {
  const TextEncoding encoding = state_.encoding;
  for (size_t at = std::min(searched_bytes_, input.size()) & ~size_t{1}; at + 1 < input.size();) {
    if (unit_at(input, at, encoding) != '\n') {
      at += 2;
      continue;
    }
    emit(utf16_to_utf8(input.substr(0, at), encoding), true, out);
    input.remove_prefix(at + 2);
    at = 0;
  }
  const bool overlong = input.size() / 2 > out.max_body_bytes + 2;
  size_t taken = rest == Rest::wait && !overlong ? 0 : input.size();
  if (rest != Rest::finish) {
    taken &= ~size_t{1};
    if (taken >= 2 && is_high_surrogate(unit_at(input, taken - 2, encoding))) taken -= 2;
  }
  if (taken > 0) emit(utf16_to_utf8(input.substr(0, taken), encoding), rest == Rest::finish, out);
  input.remove_prefix(taken);
}

void LineSplitter::emit(std::string_view line, bool ends_line, Output& out) {
  if (ends_line && line.ends_with('\r')) line.remove_suffix(1);
  const bool continued = std::exchange(state_.mid_line, !ends_line);
  const bool overlong = line.size() > out.max_body_bytes;
  if (overlong_ == Overlong::refuse && (overlong || continued)) {
    if (!continued) refused_.push_back(out.builder.count());
    return;
  }
  if (!continued && !overlong) return out.add(line, !ends_line);
  while (!line.empty()) {
    const size_t size = cut_point(line, out.max_body_bytes);
    out.add(line.substr(0, size), true);
    line.remove_prefix(size);
  }
}

std::string decode_text(std::string_view bytes) {
  const TextEncoding encoding = take_encoding(bytes);
  return encoding == TextEncoding::bytes ? std::string(bytes) : utf16_to_utf8(bytes, encoding);
}

}  // namespace weir
