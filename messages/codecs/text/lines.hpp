#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "messages/codecs/text/charset.hpp"
#include "messages/model/payload.hpp"

namespace weir {

/// What a text's first bytes say; `bytes` if they say nothing. The numbers are stored.
enum class TextEncoding : uint8_t { unknown, bytes, utf16le, utf16be, utf32le, utf32be, utf8 };

/// The numbers are stored.
enum class LineEnds : uint8_t {
  lf,  ///< LF and CRLF.
  unknown,
  cr,       ///< CR alone as well.
  after_cr  ///< The same, and an LF that comes next belongs to the last line.
};

/// Turns a stream of text into one event a line, for sockets, files and standard input alike.
///
/// LF and CRLF end a line and are removed, as is a byte order mark. So does CR alone, in a text
/// whose first lines end that way. UTF-16, known by its mark or by its zero bytes, becomes UTF-8.
/// Any other bytes pass unchanged, valid or not, unless a character set is given.
class LineSplitter {
 public:
  /// What happens to a line over the size limit.
  enum class Overlong : uint8_t { cut, refuse };

  /// What to make of input that does not end in a newline.
  enum class Rest : uint8_t {
    wait,    ///< More may come.
    finish,  ///< The input has ended, so it is a whole line.
    force,   ///< It has waited long enough, and goes out marked as cut.
  };

  /// What must be kept to go on from the first byte that was not consumed.
  struct State {
    TextEncoding encoding = TextEncoding::unknown;
    bool mid_line = false;
    LineEnds ends = LineEnds::unknown;
  };

  struct Style {
    std::optional<Charset> charset;  ///< Of a text without a byte order mark.
    bool keeps_cr = false;           ///< Of a CRLF, for a parser to which that can be data.
  };

  /// `style` must outlive it.
  LineSplitter(size_t max_event_bytes, Overlong overlong, State state, const Style& style)
      : max_event_bytes_(max_event_bytes), overlong_(overlong), state_(state), style_(&style) {}
  LineSplitter(size_t max_event_bytes, Overlong overlong);

  /// Adds the lines in `input` to `out`, with the kind, time and attributes of `like`. Returns the
  /// number of bytes consumed; the next call's input must start with the others.
  size_t split(std::string_view input, Rest rest, const Event& like, PayloadBuilder& out);

  [[nodiscard]] State state() const { return state_; }
  [[nodiscard]] const Charset& charset() const;

  /// For each line refused since the last call, how many events the builder had before it.
  std::vector<uint32_t> take_refused() { return std::exchange(refused_, {}); }

 private:
  struct Output;

  bool detect_encoding(std::string_view& input, Rest rest);
  bool detect_ends(std::string_view input, Rest rest);
  void split_bytes(std::string_view& input, Rest rest, Output& out);
  void split_converted(std::string_view& input, Rest rest, Output& out);
  void take_lf_lines(std::string_view& input, Output& out);
  void take_cr_lines(std::string_view& input, Output& out);
  void emit(std::string_view line, bool ends_line, Output& out);

  size_t max_event_bytes_;
  Overlong overlong_;
  State state_;
  const Style* style_;
  size_t searched_bytes_ = 0;  ///< Unconsumed input that is known to hold no newline.
  std::vector<uint32_t> refused_;
};

/// A whole text as UTF-8, without its byte order mark.
std::string decode_text(std::string_view bytes);

}  // namespace weir
