#include "messages/codecs/text/lines.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "messages/base/text.hpp"

namespace weir {
namespace {

constexpr size_t npos = std::string_view::npos;

/// Looks at the start of a text, and removes a byte order mark from it.
TextEncoding take_encoding(std::string_view& text, bool guess) {
  using std::literals::operator""sv;
  for (const auto& [mark, encoding] : {std::pair{"\xEF\xBB\xBF"sv, TextEncoding::utf8},
                                       {"\xFF\xFE\0\0"sv, TextEncoding::utf32le},
                                       {"\0\0\xFE\xFF"sv, TextEncoding::utf32be},
                                       {"\xFF\xFE"sv, TextEncoding::utf16le},
                                       {"\xFE\xFF"sv, TextEncoding::utf16be}}) {
    if (!text.starts_with(mark)) continue;
    text.remove_prefix(mark.size());
    return encoding;
  }
  if (text.size() < 4 || !guess) return TextEncoding::bytes;
  const auto zero = [&](size_t i) { return text[i] == '\0'; };
  if (!zero(0) && zero(1) && !zero(2) && zero(3)) return TextEncoding::utf16le;
  if (zero(0) && !zero(1) && zero(2) && !zero(3)) return TextEncoding::utf16be;
  return TextEncoding::bytes;
}

const Charset& charset_of(TextEncoding encoding) {
  static const Charset utf8;
  if (encoding < TextEncoding::utf16le || encoding > TextEncoding::utf32be) return utf8;
  static const std::array wide{
      Charset::named("UTF-16LE").value(), Charset::named("UTF-16BE").value(),
      Charset::named("UTF-32LE").value(), Charset::named("UTF-32BE").value()};
  return wide.at(static_cast<size_t>(encoding) - static_cast<size_t>(TextEncoding::utf16le));
}

/// The end of the last whole `character` that is not before `from`, or 0.
size_t past_last(std::string_view text, std::string_view character, size_t from) {
  const size_t unit = character.size();
  if (unit == 1 && from < text.size()) {
    const void* last = ::memrchr(text.data() + from, character[0], text.size() - from);
    return last == nullptr ? 0 : static_cast<const char*>(last) + 1 - text.data();
  }
  for (size_t end = text.size() - text.size() % unit; end > from; end -= unit) {
    if (text.substr(end - unit, unit) == character) return end;
  }
  return 0;
}

const LineSplitter::Style plain_style;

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

LineSplitter::LineSplitter(size_t max_event_bytes, Overlong overlong)
    : LineSplitter(max_event_bytes, overlong, State(), plain_style) {}

const Charset& LineSplitter::charset() const {
  return style_->charset && state_.encoding <= TextEncoding::bytes ? *style_->charset
                                                                   : charset_of(state_.encoding);
}

size_t LineSplitter::split(std::string_view input, Rest rest, const Event& like,
                           PayloadBuilder& out) {
  const size_t offered = input.size();
  if (state_.encoding == TextEncoding::unknown && !detect_encoding(input, rest)) return 0;
  // The limit is on the line alone: what Weir adds to it is not its writer's doing.
  Output output{like, out, max_event_bytes_};
  if (state_.ends != LineEnds::unknown || detect_ends(input, rest)) {
    charset().name.empty() ? split_bytes(input, rest, output)
                           : split_converted(input, rest, output);
  }
  searched_bytes_ = input.size();
  return offered - input.size();
}

/// CR alone ends lines if it ends both the first and the last in sight; else it is a progress
/// bar's, or stray. False if the next bytes must tell.
bool LineSplitter::detect_ends(std::string_view input, Rest rest) {
  const Charset& set = charset();
  const size_t last_lf = past_last(input, set.lf, searched_bytes_);
  const size_t last_cr = past_last(input, set.cr, searched_bytes_);
  const bool urgent = rest != Rest::wait || input.size() / set.unit() > max_event_bytes_ + 1;
  if (last_lf == 0 && last_cr == 0 && !urgent) return false;
  size_t first = 0;
  const auto is_at = [&](size_t at, const std::string& character) {
    return input.substr(std::min(at, input.size())).starts_with(character);
  };
  while (first < input.size() && !is_at(first, set.lf) && !is_at(first, set.cr))
    first += set.unit();
  if (first >= input.size()) return true;
  if (last_lf > last_cr || is_at(first, set.lf) || is_at(first + set.unit(), set.lf)) {
    state_.ends = LineEnds::lf;
  } else if (last_cr > first + set.unit() || urgent) {
    // Among CRLFs, the last CR is only waiting for its LF.
    const bool halfway = last_lf > 0 && is_at(last_lf - 2 * set.unit(), set.cr);
    state_.ends = halfway ? LineEnds::lf : LineEnds::cr;
    searched_bytes_ = 0;
  }
  return state_.ends != LineEnds::unknown;
}

bool LineSplitter::detect_encoding(std::string_view& input, Rest rest) {
  const bool too_short = input.size() < 4 && rest == Rest::wait &&
                         (!input.ends_with('\n') || input.find('\0') != npos);
  if (input.empty() || too_short) return false;
  state_.encoding = take_encoding(input, !style_->charset || style_->charset->unit() == 2);
  return true;
}

void LineSplitter::take_lf_lines(std::string_view& input, Output& out) {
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
      (style_->keeps_cr || input.find('\r') == npos)) {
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
}

void LineSplitter::take_cr_lines(std::string_view& input, Output& out) {
  for (size_t from = searched_bytes_; !input.empty(); from = 0) {
    const bool after_cr = std::exchange(state_.ends, LineEnds::cr) == LineEnds::after_cr;
    const size_t end = input.find_first_of("\r\n", from);
    if (end == npos) return;
    if (input[end] == '\r') state_.ends = LineEnds::after_cr;
    if (!after_cr || input[0] != '\n') emit(input.substr(0, end), true, out);
    input.remove_prefix(end + 1);
  }
}

void LineSplitter::split_bytes(std::string_view& input, Rest rest, Output& out) {
  state_.ends >= LineEnds::cr ? take_cr_lines(input, out) : take_lf_lines(input, out);
  size_t taken = rest == Rest::wait ? 0 : input.size();
  const bool discarding = state_.mid_line && overlong_ == Overlong::refuse;
  // One byte over the limit may yet be the CR of a line that just fits.
  if (rest == Rest::wait && (discarding || input.size() > out.max_body_bytes + 1)) {
    taken = overlong_ == Overlong::cut ? shortened(input, out.max_body_bytes).size() : input.size();
  }
  if (taken > 0) emit(input.substr(0, taken), rest == Rest::finish, out);
  input.remove_prefix(taken);
}

void LineSplitter::split_converted(std::string_view& input, Rest rest, Output& out) {
  const Charset& set = charset();
  const size_t from = std::exchange(searched_bytes_, 0);
  const auto split_start = [&](size_t size, Rest its_rest) {
    std::string_view bytes = input.substr(0, size);
    const std::string text = set.take_as_utf8(bytes, its_rest != Rest::force);
    input.remove_prefix(size - bytes.size());
    std::string_view lines = text;
    split_bytes(lines, its_rest, out);
  };
  const size_t whole = std::max(past_last(input, set.lf, from),
                                state_.ends >= LineEnds::cr ? past_last(input, set.cr, from) : 0);
  if (whole > 0) split_start(whole, Rest::finish);
  const bool overlong = input.size() / set.unit() > out.max_body_bytes + 2;
  if (!input.empty() && (rest != Rest::wait || overlong))
    split_start(input.size(), rest == Rest::finish ? rest : Rest::force);
}

void LineSplitter::emit(std::string_view line, bool ends_line, Output& out) {
  const bool keeps_cr = style_->keeps_cr && !state_.mid_line && line.size() <= out.max_body_bytes;
  if (ends_line && line.ends_with('\r') && !keeps_cr) line.remove_suffix(1);
  const bool continued = std::exchange(state_.mid_line, !ends_line);
  const bool overlong = line.size() > out.max_body_bytes;
  if (overlong_ == Overlong::refuse && (overlong || continued)) {
    if (!continued) refused_.push_back(out.builder.count());
    return;
  }
  if (!continued && !overlong) return out.add(line, !ends_line);
  while (!line.empty()) {
    const size_t size = shortened(line, out.max_body_bytes).size();
    out.add(line.substr(0, size), true);
    line.remove_prefix(size);
  }
}

std::string decode_text(std::string_view bytes) {
  const Charset& charset = charset_of(take_encoding(bytes, true));
  return charset.name.empty() ? std::string(bytes) : charset.take_as_utf8(bytes, true);
}

}  // namespace weir
