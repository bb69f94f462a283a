#include "actors/transform/pattern.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "messages/base/text.hpp"
#include "messages/codecs/text/utf8.hpp"

namespace weir {
namespace {

std::unique_ptr<const RE2> compile_as(std::string_view text, RE2::CannedOptions encoding,
                                      bool dot_takes_newlines) {
  RE2::Options options(encoding);
  options.set_log_errors(false);
  options.set_dot_nl(dot_takes_newlines);
  return std::make_unique<const RE2>(re2::StringPiece(text), options);
}

/// A text in which each byte that is not UTF-8 has become the Latin-1 character, of two bytes.
struct Latin1AsUtf8 {
  explicit Latin1AsUtf8(std::string_view original) {
    while (!original.empty()) {
      const size_t size = utf8_character_size(original);
      if (size == 0) {
        places.push_back(static_cast<uint32_t>(text.size()));
        put_character(text, static_cast<uint8_t>(original[0]));
      }
      text += original.substr(0, size);
      original.remove_prefix(std::max<size_t>(size, 1));
    }
  }

  [[nodiscard]] size_t original_offset(const char* at) const {
    const auto offset = static_cast<uint32_t>(at - text.data());
    return offset - static_cast<size_t>(std::ranges::lower_bound(places, offset) - places.begin());
  }

  std::string text;
  std::vector<uint32_t> places;
};

}  // namespace

std::unique_ptr<const RE2> compile_pattern(std::string_view text) {
  return compile_as(text, RE2::Latin1, true);
}

Pattern::Pattern(std::string_view text, bool dot_takes_newlines)
    : over_characters_(compile_as(text, RE2::DefaultOptions, dot_takes_newlines)),
      over_bytes_(compile_as(text, RE2::Latin1, dot_takes_newlines)) {
  if (!is_ascii(text) || !over_bytes_->ok()) over_bytes_ = over_characters_;
}

bool Pattern::matches(std::string_view text) const {
  if (is_ascii(text)) return RE2::PartialMatch(text, *over_bytes_);
  return RE2::PartialMatch(text, *over_characters_) ||
         (!is_utf8(text) && RE2::PartialMatch(Latin1AsUtf8(text).text, *over_characters_));
}

void Pattern::for_each_match(std::string_view text, int groups,
                             const std::function<bool(Groups)>& visit) const {
  const bool ascii = is_ascii(text);
  const Latin1AsUtf8 converted(ascii || is_utf8(text) ? "" : text);
  const std::string_view subject = converted.places.empty() ? text : converted.text;
  std::array<re2::StringPiece, 16> few;
  const auto count = static_cast<size_t>(groups) + 1;
  std::vector<re2::StringPiece> many(count > few.size() ? count : 0);
  const std::span found(many.empty() ? few.data() : many.data(), count);
  const RE2& compiled = ascii ? *over_bytes_ : *over_characters_;
  for (size_t at = 0;
       at <= subject.size() &&
       compiled.Match(subject, at, subject.size(), RE2::UNANCHORED, found.data(), groups + 1);) {
    at = static_cast<size_t>(found[0].end() - subject.data());
    if (found[0].empty())
      at += at < subject.size() ? std::max<size_t>(utf8_character_size(subject.substr(at)), 1) : 1;
    for (re2::StringPiece& group : found.first(converted.places.empty() ? 0 : count)) {
      if (group.data() == nullptr) continue;
      const size_t begin = converted.original_offset(group.begin());
      group = {text.data() + begin, converted.original_offset(group.end()) - begin};
    }
    if (!visit(found)) return;
  }
}

Result<> check_pattern(std::string_view text) {
  const Pattern pattern(text);
  if (pattern.expression().ok()) return {};
  const bool perl_group = text.find("(?<") != std::string_view::npos;
  return fail(Code::invalid, "bad regular expression: " + printable(pattern.expression().error()) +
                                 (perl_group ? "; write a named group as (?P<name>...)" : ""));
}

}  // namespace weir
