#include "actors/plugins/parsers/quoted.hpp"

#include "messages/codecs/text/escapes.hpp"

namespace weir {

Result<std::string> take_quoted(std::string_view& rest) {
  for (size_t end = 0; (end = rest.find(rest[0], end + 1)) != std::string_view::npos;) {
    if ((end - rest.find_last_not_of('\\', end - 1)) % 2 == 0) continue;
    std::string text;
    unescape(rest.substr(1, end - 1), text);
    rest.remove_prefix(end + 1);
    return text;
  }
  return fail(Code::invalid, "a quote is never closed");
}

}  // namespace weir
