#include "nodes/http/json_response.hpp"

#include <map>

#include "messages/base/text.hpp"
#include "messages/codecs/json/json.hpp"

namespace weir::http {

Response json_response(std::string json, std::string_view warning) {
  // Proxies refuse long headers.
  constexpr size_t longest_warning = 2000;
  const std::string line = printable(join(split(warning, '\n'), "; "));
  return {.body = std::move(json),
          .content_type = json_type,
          .warning = std::string(shortened(line, longest_warning))};
}

Response json_refusal(const Error& error) {
  const std::map<Code, unsigned> statuses{
      {Code::invalid, 400}, {Code::denied, 403}, {Code::not_found, 404}};
  std::string body = "{\"error\":";
  put_json_string(body, error.message);
  return {statuses.contains(error.code) ? statuses.at(error.code) : 503, body + "}\n", json_type};
}

}  // namespace weir::http
