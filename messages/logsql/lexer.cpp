#include "messages/logsql/lexer.hpp"

#include <unictype.h>
#include <unistr.h>

#include "messages/codecs/text/escapes.hpp"
#include "messages/codecs/text/utf8.hpp"
#include "messages/logsql/plan.hpp"
#include "messages/logsql/words.hpp"

namespace weir::logsql {
namespace {

constexpr std::string_view escape_letters = "abfnrtv\\";
constexpr std::string_view escaped_characters = "\a\b\f\n\r\t\v\\";

size_t character_size(std::string_view text) {
  return text.empty() ? 0 : std::max<size_t>(utf8_character_size(text), 1);
}

bool starts_with_blank(std::string_view text) {
  ucs4_t code = 0;
  return !text.empty() &&
         u8_mbtoucr(&code, reinterpret_cast<const uint8_t*>(text.data()), text.size()) > 0 &&
         uc_is_property_white_space(code);
}

}  // namespace

std::optional<std::string> take_literal(std::string_view& rest) {
  if (rest.empty() || (rest[0] != '"' && rest[0] != '\'' && rest[0] != '`')) return {};
  const char mark = rest[0];
  std::string text;
  for (std::string_view left = rest.substr(1); !left.empty();) {
    const char c = left[0];
    left.remove_prefix(1);
    if (c == mark) {
      rest = left;
      return text;
    }
    if (c == '\n' && mark == '"') break;
    if (c == '\\' && mark != '`') {
      const size_t size = put_go_escape(text, left, mark, mark == '"');
      if (size == 0) break;
      left.remove_prefix(size);
    } else if (c != '\r' || mark != '`') {
      text += c;
    }
  }
  return {};
}

std::string quoted(std::string_view text) {
  std::string out = "\"";
  while (!text.empty()) {
    const auto byte = static_cast<uint8_t>(text[0]);
    const size_t size = utf8_character_size(text);
    if (const size_t at = escaped_characters.find(text[0]); at != std::string_view::npos) {
      out += {'\\', escape_letters[at]};
    } else if (size == 0 || byte < ' ' || byte == 0x7F) {
      out += fmt::format("\\x{:02x}", byte);
    } else {
      out += byte == '"' ? "\\\"" : text.substr(0, size);
    }
    text.remove_prefix(std::max<size_t>(size, 1));
  }
  return out + '"';
}

void refuse_at(std::string_view query, size_t offset, std::string_view why) {
  const std::string_view before = query.substr(0, offset);
  size_t column = 1;
  for (auto line = before.substr(before.rfind('\n') + 1); !line.empty(); ++column)
    line.remove_prefix(character_size(line));
  const auto line = std::ranges::count(before, '\n') + 1;
  throw Fault({Code::invalid, fmt::format("line {}, column {}: {}", line, column, why)});
}

void Lexer::next() {
  previous_ = token_;
  std::string_view rest = query_.substr(offset() + token_.size());
  while (rest.starts_with('#') || starts_with_blank(rest))
    rest[0] == '#' ? void(take_until(rest, '\n')) : rest.remove_prefix(character_size(rest));
  token_ = rest;
  is_string_ = take_literal(rest).has_value();
  if (!is_string_) {
    if (rest.starts_with('"') || rest.starts_with('\'') || rest.starts_with('`'))
      refuse("this string is never closed, or has an unknown escape; in `backticks`, \\ is plain");
    const bool is_pair = rest.starts_with("=~") || rest.starts_with("!~") || rest.starts_with("!=");
    if (!starts_with_word_character(rest)) {
      rest.remove_prefix(is_pair ? 2 : character_size(rest));
    } else {
      while (starts_with_word_character(rest)) rest.remove_prefix(character_size(rest));
    }
  }
  token_.remove_suffix(rest.size());
}

bool Lexer::is_word() const { return starts_with_word_character(token_); }

Lexer Lexer::ahead() const {
  Lexer copy = *this;
  copy.next();
  return copy;
}

bool Lexer::is(std::string_view keyword) const {
  return std::ranges::equal(token_, keyword, {}, [](char c) { return to_lower(c); });
}

bool Lexer::is(Keywords keywords) const {
  return std::ranges::any_of(keywords, [&](std::string_view keyword) { return is(keyword); });
}

bool Lexer::take(std::string_view keyword) {
  if (!is(keyword)) return false;
  next();
  return true;
}

void Lexer::expect(std::string_view keyword) {
  if (!take(keyword)) refuse_expecting(quote(keyword));
}

std::string Lexer::text(std::string_view what, std::string_view stops) {
  if (std::string_view literal = token_; is_string_) {
    next();
    return *take_literal(literal);
  }
  const auto belongs = [&] {
    return is_word() || (is({"+", "-", "/", ":", ".", "$"}) && !contains(stops, token_[0]));
  };
  const Lexer first = *this;
  std::string joined;
  for (; belongs() && (joined.empty() || is_attached()); next()) joined += token_;
  if (joined.empty() || (joined.size() == 1 && !first.is_word())) first.refuse_expecting(what);
  return joined;
}

void Lexer::refuse_expecting(std::string_view what) const {
  refuse(fmt::format("expected {}, but {}", what,
                     token_.empty() ? "the query ends" : "found " + quote(token_)));
}

}  // namespace weir::logsql
