#pragma once

#include <string>
#include <string_view>

/// Backslash escapes, as JSON, Go, Python, Apache and nginx write them.
namespace weir {

/// Appends what the escape that `rest` starts with stands for, and returns its length; 0 if it is
/// none. Half a surrogate pair becomes U+FFFD.
size_t put_escape(std::string& out, std::string_view rest);

/// What stood between quotes, without its escapes. An unknown one shows that the writer escapes
/// nothing but quotes, as in `C:\data\new`, and then the backslashes stay.
void unescape(std::string_view quoted, std::string& out);

}  // namespace weir
