#include <fmt/format.h>
#include <pugixml.hpp>

#include <array>
#include <map>
#include <optional>

#include "actors/io/http/http_client.hpp"
#include "actors/io/object_store/aws_credentials.hpp"
#include "actors/io/object_store/object_store.hpp"
#include "messages/base/crypto.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/text/binary_text.hpp"
#include "messages/codecs/text/url.hpp"

namespace weir {
namespace {

/// Adds the headers of AWS's signature version 4. The URL must be percent-encoded, and its
/// parameters sorted. Debian 12's libcurl can sign too, but not in a way that S3 servers accept.
void sign(HttpClient::Request& request, const AwsKeys& credentials, const std::string& region,
          Timestamp now) {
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

  const std::vector<std::string> scope{time.substr(0, 8), region, "s3", "aws4_request"};
  std::string key = "AWS4" + credentials.secret_key;
  for (const std::string& part : scope) key = keyed_digest(key, part);
  const std::string signature = to_hex(keyed_digest(
      key, join({"AWS4-HMAC-SHA256", time, join(scope, "/"), digest_of(canonical)}, "\n")));
  request.headers.push_back(fmt::format(
      "Authorization: AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}",
      credentials.access_key, join(scope, "/"), join(names, ";"), signature));
}

std::string bucket_url(const std::string& bucket, const Setting& options) {
  std::string endpoint = options["endpoint"].text;
  if (endpoint.empty()) {
    const std::string host = fmt::format("s3.{}.amazonaws.com", options["region"].text);
    // A dot in the name would not match the host's certificate.
    if (bucket.find('.') == std::string::npos) return fmt::format("https://{}.{}", bucket, host);
    endpoint = "https://" + host;
  }
  return endpoint + (endpoint.ends_with('/') ? "" : "/") + url_encoded(bucket);
}

Failure not_s3() { return fail(Code::unavailable, "the endpoint does not answer as S3 does"); }

/// A directory is an empty object whose key ends in a slash, as Hadoop and the AWS console have it.
class S3Store final : public ObjectStore {
 public:
  S3Store(const std::string& root, const Setting& options, Reactor& reactor)
      : url_(bucket_url(root.substr(0, root.find('/')), options)),
        prefix_(root.substr(root.find('/') + 1) + '/'),
        region_(options["region"].text),
        credentials_(options, reactor),
        http_(reactor, {.ca = options["tls"]["ca"].text, .max_answer_bytes = max_file_bytes}) {}

  Result<> put(const std::string& path, std::string_view bytes, const std::string& /*draft*/,
               const Cancelled& cancelled) override {
    return call("PUT", prefix_ + path, {}, bytes, cancelled).map([](const std::string&) {});
  }

  Result<std::string> get(const std::string& path) override { return call("GET", prefix_ + path); }

  Result<std::vector<std::string>> list(const std::string& directory) override {
    const std::string prefix = directory.empty() ? prefix_ : prefix_ + directory + '/';
    WEIR_LET(keys, keys_under(prefix));
    std::vector<std::string> names;
    for (const std::string& key : keys)
      names.push_back(key.substr(prefix.size(), key.find('/', prefix.size()) - prefix.size()));
    return names;
  }

  Result<> make_directory(const std::string& directory) override {
    return put(directory + '/', {}, {}, [] { return false; });
  }

  Result<> remove(const std::string& path) override {
    WEIR_TRY(remove_key(prefix_ + path + '/'));
    return remove_key(prefix_ + path);
  }

 private:
  Result<> remove_key(const std::string& key) {
    if (key.ends_with('/')) {
      WEIR_LET(inside, keys_under(key));
      for (const std::string& each : inside) WEIR_TRY(remove_key(each));
    }
    const auto removed = call("DELETE", key);
    if (removed || removed.error().code == Code::not_found) return {};
    return fail(removed.error());
  }

  /// One level down. Directories end in a slash.
  Result<std::vector<std::string>> keys_under(const std::string& prefix) {
    std::vector<std::string> keys;
    std::string next_page;
    do {
      // The signature wants the parameters in this order.
      WEIR_LET(page, call("GET", "",
                          fmt::format("?{}delimiter=%2F&list-type=2&prefix={}", next_page,
                                      url_encoded(prefix))));
      pugi::xml_document document;
      // S3 sends its status first, so a listing can break off inside a 200.
      const bool whole = document.load_buffer(page.data(), page.size());
      const pugi::xml_node result = document.child("ListBucketResult");
      if (!result) return not_s3();
      const std::string_view truncated = result.child_value("IsTruncated");
      const std::string_view token = result.child_value("NextContinuationToken");
      if (!whole || result.child("Error") || document.child("Error") ||
          (truncated != "false" && token.empty()))
        return fail(Code::unavailable, "S3's listing broke off");
      for (const pugi::xml_node item : result.children()) {
        const std::string key = std::string(item.child_value("Key")) + item.child_value("Prefix");
        if (key.size() > prefix.size() && key.starts_with(prefix)) keys.push_back(key);
      }
      next_page =
          truncated == "false" ? "" : fmt::format("continuation-token={}&", url_encoded(token));
    } while (!next_page.empty());
    return keys;
  }

  Result<std::string> call(const std::string& method, const std::string& key,
                           const std::string& query = {}, std::string_view body = {},
                           const Cancelled& cancelled = {}) {
    HttpClient::Request request{
        method, fmt::format("{}/{}{}", url_, url_encoded(key, "/"), query), {}, std::string(body)};
    if (method == "PUT") request.headers.emplace_back("Content-Type: application/octet-stream");
    // A bucket with Object Lock takes nothing without a checksum.
    if (const auto md5 = method == "PUT" ? md5_of(body) : std::nullopt)
      request.headers.push_back("Content-MD5: " + to_base64(*md5));
    WEIR_LET(keys, credentials_.keys(std::chrono::system_clock::now()));
    if (!keys.access_key.empty()) sign(request, keys, region_, std::chrono::system_clock::now());
    WEIR_LET(answer, http_.send_and_wait(std::move(request), cancelled));
    if (answer.ok() && (method == "GET" || trim(answer.body).empty()))
      return std::move(answer.body);
    pugi::xml_document document;
    document.load_buffer(answer.body.data(), answer.body.size());
    const std::string_view cause = document.child("Error").child_value("Code");
    if (answer.ok() && cause.empty()) return not_s3();
    if (cause == "ExpiredToken" || answer.status == 403) credentials_.doubt();
    if (answer.status == 413 || cause == "EntityTooLarge") return fail(refused_as_too_large("S3"));
    return fail(
        cause == "NoSuchKey" ? Code::not_found : Code::unavailable,
        fmt::format(
            "S3 answered {} {}{}: {}", answer.status, printable(cause),
            answer.status == 403 && keys.access_key.empty() ? " to a request without keys" : "",
            printable(document.child("Error").child_value("Message"))));
  }

  std::string url_;
  std::string prefix_;
  std::string region_;
  AwsCredentials credentials_;
  HttpClient http_;
};

}  // namespace

std::unique_ptr<ObjectStore> s3_store(const std::string& root, const Setting& options,
                                      Reactor& reactor) {
  return std::make_unique<S3Store>(root, options, reactor);
}

}  // namespace weir
