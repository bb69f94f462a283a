#include "actors/io/object_store/s3_signature.hpp"

#include <fmt/format.h>

#include <map>

#include "messages/base/crypto.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/text/binary_text.hpp"

namespace weir {

void sign(HttpClient::Request& request, const S3Credentials& credentials, Timestamp now) {
  const std::string rest = request.url.substr(request.url.find("//") + 2);
  const size_t path_at = rest.find('/');
  const size_t path_end = std::min(rest.find('?'), rest.size());
  std::string time = format_timestamp(std::chrono::floor<std::chrono::seconds>(now));
  std::erase_if(time, [](char c) { return c == '-' || c == ':'; });
  const std::string body_digest = digest_of(request.body);

  std::map<std::string, std::string> headers{{"host", rest.substr(0, path_at)},
                                             {"x-amz-content-sha256", body_digest},
                                             {"x-amz-date", time}};
  if (!credentials.session_token.empty())
    headers["x-amz-security-token"] = credentials.session_token;
  std::string lines;
  std::vector<std::string> names;
  for (const auto& [name, value] : headers) {
    lines += fmt::format("{}:{}\n", name, value);
    names.push_back(name);
    request.headers.push_back(fmt::format("{}: {}", name, value));
  }
  const std::string canonical =
      join({request.method, rest.substr(path_at, path_end - path_at),
            rest.substr(std::min(path_end + 1, rest.size())), lines, join(names, ";"), body_digest},
           "\n");

  const std::vector<std::string> scope{time.substr(0, 8), credentials.region, "s3", "aws4_request"};
  std::string key = "AWS4" + credentials.secret_key;
  for (const std::string& part : scope) key = keyed_digest(key, part);
  const std::string signature = to_hex(keyed_digest(
      key, join({"AWS4-HMAC-SHA256", time, join(scope, "/"), digest_of(canonical)}, "\n")));
  request.headers.push_back(fmt::format(
      "Authorization: AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}",
      credentials.access_key, join(scope, "/"), join(names, ";"), signature));
}

}  // namespace weir
