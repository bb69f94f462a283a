#include "nodes/http/url.hpp"

#include "messages/base/text.hpp"
#include "messages/codecs/text/binary_text.hpp"

namespace weir::http {

std::string unescaped(std::string_view text, bool plus_is_space) {
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    const std::string byte = text[at] == '%' ? from_hex(text.substr(at + 1, 2)).value_or("") : "";
    plain += !byte.empty() ? byte[0] : text[at] == '+' && plus_is_space ? ' ' : text[at];
    at += 2 * byte.size();
  }
  return plain;
}

Parameters parameters_of(std::string_view query) {
  Parameters parameters;
  for (const std::string& pair : split(query, '&')) {
    const size_t equals = std::min(pair.find('='), pair.size());
    if (pair.empty()) continue;
    parameters.emplace_back(pair.substr(0, equals),
                            unescaped(pair.substr(std::min(equals + 1, pair.size())), true));
  }
  return parameters;
}

}  // namespace weir::http
