#include "messages/codecs/framing.hpp"

#include "messages/base/units.hpp"
#include "messages/codecs/scribe/scribe.hpp"

namespace weir {
namespace {

constexpr std::string_view trailers("\n\r\0", 3);
constexpr size_t most_length_digits = 9;

size_t leading_digits(std::string_view text) {
  return std::min(text.substr(0, most_length_digits + 1).find_first_not_of("0123456789"),
                  std::min(text.size(), most_length_digits + 1));
}

bool starts_with_length(std::string_view text) {
  const size_t digits = leading_digits(text);
  return digits > 0 && digits <= most_length_digits && text[0] != '0' &&
         text.substr(digits).starts_with(' ');
}

}  // namespace

std::string_view without_trailer(std::string_view message) {
  return message.substr(0, message.find_last_not_of(trailers) + 1);
}

Result<size_t> ThriftFraming::split(std::string_view input, bool /*ended*/,
                                    std::vector<Frame>& frames) {
  // One at a time, since each call has its own answer.
  const uint64_t size = scribe::frame_size(input);
  if (size > max_bytes_ + sizeof(uint32_t)) {
    return fail(Code::invalid,
                "a frame is over the size limit of {} (max_size), or "
                "the client does not use Thrift's framed transport",
                format_size(max_bytes_));
  }
  if (size == 0 || size > input.size()) return 0;
  frames.push_back({std::string(input.substr(sizeof(uint32_t), size - sizeof(uint32_t)))});
  return size;
}

Result<size_t> SyslogFraming::split(std::string_view input, bool ended,
                                    std::vector<Frame>& frames) {
  std::string_view rest = input;
  for (bool more = true; more && !rest.empty();) {
    more = style_ == Style::unknown               ? decide(rest, ended)
           : owed_bytes_ > 0                      ? take_counted(rest, ended, frames)
           : style_ == Style::lines || continued_ ? take_line(rest, ended, frames)
                                                  : take_length(rest, ended, frames);
  }
  return input.size() - rest.size();
}

void SyslogFraming::cut(std::string_view input, std::vector<Frame>& frames) {
  frames.push_back({std::string(input), true});
  owed_bytes_ -= std::min<uint64_t>(owed_bytes_, input.size());
  continued_ = true;
  searched_bytes_ = 0;
}

bool SyslogFraming::decide(std::string_view rest, bool ended) {
  constexpr size_t longest_start = most_length_digits + std::string_view(" <191>").size();
  const std::string_view start = rest.substr(0, longest_start);
  const size_t odd = start.find_first_not_of("0123456789 <");
  if (odd == std::string_view::npos && start.size() < longest_start && !ended) return false;
  const std::string_view head =
      starts_with_length(start) ? start.substr(leading_digits(start) + 1) : "";
  const size_t digits = head.starts_with('<') ? leading_digits(head.substr(1)) : 0;
  style_ = digits > 0 && head.substr(digits + 1).starts_with('>') ? Style::counted : Style::lines;
  return true;
}

bool SyslogFraming::take_length(std::string_view& rest, bool ended, std::vector<Frame>& frames) {
  const size_t digits = leading_digits(rest);
  if (digits == rest.size() && digits <= most_length_digits && !ended) return false;
  if (!starts_with_length(rest)) return take_line(rest, ended, frames);
  owed_bytes_ = parse_count(rest.substr(0, digits)).value();
  rest.remove_prefix(digits + 1);
  return true;
}

bool SyslogFraming::take_counted(std::string_view& rest, bool ended, std::vector<Frame>& frames) {
  const uint64_t wanted = std::min(owed_bytes_, max_bytes_);
  if (rest.size() < wanted && !ended) return false;
  const std::string_view piece = rest.substr(0, wanted);
  rest.remove_prefix(piece.size());
  owed_bytes_ -= piece.size();
  const bool cut = std::exchange(continued_, owed_bytes_ > 0) || owed_bytes_ > 0;
  const std::string_view message = cut ? piece : without_trailer(piece);
  if (!message.empty()) frames.push_back({std::string(message), cut});
  return true;
}

bool SyslogFraming::take_line(std::string_view& rest, bool ended, std::vector<Frame>& frames) {
  const std::string_view window = rest.substr(0, max_bytes_ + 1);
  const auto* found = std::find_if(window.begin() + std::exchange(searched_bytes_, 0), window.end(),
                                   [](char c) { return c == '\n' || c == '\0'; });
  const bool whole = found != window.end();
  const bool overlong = !whole && window.size() > max_bytes_;
  if (!whole && !overlong && !ended) {
    searched_bytes_ = window.size();
    return false;
  }
  const std::string_view piece =
      overlong ? window.substr(0, max_bytes_) : std::string_view(window.begin(), found);
  rest.remove_prefix(piece.size() + (whole ? 1 : 0));
  const bool cut = std::exchange(continued_, overlong) || overlong;
  const std::string_view message = overlong ? piece : without_trailer(piece);
  if (!message.empty()) frames.push_back({std::string(message), cut});
  return true;
}

}  // namespace weir
