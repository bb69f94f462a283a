#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "messages/base/result.hpp"

/// Backslash escapes, as JSON, Go, Python, Apache and nginx write them.
namespace weir {

/// Appends what the escape that `rest` starts with stands for, and returns its length; 0 if it is
/// none. Half a surrogate pair becomes U+FFFD.
size_t put_escape(std::string& out, std::string_view rest);

/// What stood between quotes, without its escapes. An unknown one shows that the writer escapes
/// nothing but quotes, as in `C:\data\new`, and then the backslashes stay.
void unescape(std::string_view quoted, std::string& out);

/// Takes the text in quotes that `rest` starts with, and gives it as `unescape` does.
Result<std::string> take_quoted(std::string_view& rest);

/// The same where a backslash escapes only the characters in `escapes`, and stays before any other.
/// Nothing if the quote is never closed.
std::optional<std::string> take_string(std::string_view& rest, std::string_view escapes);

/// Appends what the text after a backslash stands for in Go, between those quotes. Returns its
/// length; 0 if it is no escape. Unless `has_bytes`, `\xE9` and its octal form are a character.
size_t put_go_escape(std::string& out, std::string_view text, char quote_mark, bool has_bytes);

}  // namespace weir
