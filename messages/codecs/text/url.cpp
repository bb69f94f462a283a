#include "messages/codecs/text/url.hpp"

#include <fmt/core.h>

#include "messages/base/text.hpp"
#include "messages/codecs/text/binary_text.hpp"

namespace weir {

std::string url_encoded(std::string_view text, std::string_view keep) {
  std::string encoded;
  for (const char c : text) {
    const bool plain = is_plain_name({&c, 1}) || c == '~' || contains(keep, c);
    encoded += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<uint8_t>(c));
  }
  return encoded;
}

std::string url_decoded(std::string_view text, bool plus_is_space) {
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    const std::string byte = text[at] == '%' ? from_hex(text.substr(at + 1, 2)).value_or("") : "";
    plain += !byte.empty() ? byte[0] : text[at] == '+' && plus_is_space ? ' ' : text[at];
    at += 2 * byte.size();
  }
  return plain;
}

std::vector<std::pair<std::string, std::string>> parameters_of(std::string_view query) {
  std::vector<std::pair<std::string, std::string>> parameters;
  for (const std::string& pair : split(query, '&')) {
    const size_t equals = std::min(pair.find('='), pair.size());
    if (pair.empty()) continue;
    parameters.emplace_back(url_decoded(pair.substr(0, equals), true),
                            url_decoded(pair.substr(std::min(equals + 1, pair.size())), true));
  }
  return parameters;
}

}  // namespace weir
