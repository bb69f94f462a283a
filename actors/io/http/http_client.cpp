#include "actors/io/http/http_client.hpp"

#include <curl/curl.h>
#include <fmt/core.h>

#include <cctype>

namespace weir {
namespace {

struct Download {
  std::string bytes;
  uint64_t most = 0;
};

size_t collect(char* data, size_t size, size_t count, void* target) {
  auto& download = *static_cast<Download*>(target);
  if (download.bytes.size() + size * count > download.most) return 0;
  download.bytes.append(data, size * count);
  return size * count;
}

int report_progress(void* request, curl_off_t /*unused*/, curl_off_t /*unused*/,
                    curl_off_t /*unused*/, curl_off_t /*unused*/) {
  return static_cast<const HttpClient::Request*>(request)->cancelled() ? 1 : 0;
}

Doubt doubt_after(CURLcode code) {
  switch (code) {
    case CURLE_OPERATION_TIMEDOUT: return Doubt::size;
    // Some servers hang up on a request that is too large, or that makes them fail.
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_GOT_NOTHING:
    case CURLE_HTTP2_STREAM: return Doubt::unknown;
    default: return Doubt::none;
  }
}

}  // namespace

HttpClient::HttpClient(Settings settings)
    : settings_(std::move(settings)), curl_(curl_easy_init(), curl_easy_cleanup) {}

Result<HttpClient::Answer> HttpClient::send(const Request& request) {
  CURL* curl = curl_.get();
  curl_easy_reset(curl);
  curl_slist* list = curl_slist_append(nullptr, "Expect:");
  for (const std::string& header : request.headers) list = curl_slist_append(list, header.c_str());
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(list,
                                                                            curl_slist_free_all);
  Download download{.most = settings_.max_answer_bytes};
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &download);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 10L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, static_cast<long>(settings_.patience / 1s));
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  if (request.method == "PUT" || request.method == "POST") {
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE,
                     static_cast<curl_off_t>(request.body.size()));
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
  }
  if (!settings_.ca.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, settings_.ca.c_str());

  if (!settings_.cert.empty()) {
    curl_easy_setopt(curl, CURLOPT_SSLCERT, settings_.cert.c_str());
    curl_easy_setopt(curl, CURLOPT_SSLKEY, settings_.key.c_str());
  }
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, static_cast<long>(settings_.timeout / 1ms));
  if (settings_.inflates) curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "gzip");
  if (request.cancelled) {
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, report_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &request);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  }

  if (const CURLcode code = curl_easy_perform(curl); code != CURLE_OK) {
    if (code == CURLE_ABORTED_BY_CALLBACK)
      return fail(Code::interrupted, "the request was cancelled");
    if (code == CURLE_UNSUPPORTED_PROTOCOL)
      return fail(Code::unavailable, "the answer is not HTTP/1.1; is that port for gRPC or TLS?");
    return fail({Code::unavailable,
                 code == CURLE_WRITE_ERROR
                     ? fmt::format("the answer is over {}", format_size(download.most))
                     : curl_easy_strerror(code),
                 {.doubt = doubt_after(code)}});
  }
  Answer answer{.body = std::move(download.bytes)};
  const char* redirect = nullptr;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &answer.status);
  curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &redirect);
  if (redirect != nullptr) answer.redirect = redirect;
  const char* type = nullptr;
  curl_easy_getinfo(curl, CURLINFO_CONTENT_TYPE, &type);
  if (type != nullptr) answer.content_type = type;
  curl_off_t seconds = 0;
  curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &seconds);
  answer.retry_after = std::chrono::seconds(std::clamp<curl_off_t>(seconds, 0, 24h / 1s));
  return answer;
}

Result<std::string> origin_of(std::string_view url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  const auto part = [&](CURLUPart wanted) {
    char* text = nullptr;
    curl_url_get(parsed.get(), wanted, &text, CURLU_DEFAULT_PORT);
    const std::unique_ptr<char, decltype(&curl_free)> owner(text, curl_free);
    return std::string(text == nullptr ? "" : text);
  };
  if ((url.starts_with("http://") || url.starts_with("https://")) &&
      curl_url_set(parsed.get(), CURLUPART_URL, std::string(url).c_str(), 0) == CURLUE_OK)
    return part(CURLUPART_HOST) + ':' + part(CURLUPART_PORT);
  return fail(Code::invalid, "expected a URL that starts with http:// or https://");
}

std::string url_encoded(std::string_view text, std::string_view keep) {
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<uint8_t>(c);
    const bool plain = std::isalnum(byte) != 0 || c == '-' || c == '_' || c == '.' || c == '~' ||
                       keep.find(c) != std::string_view::npos;
    encoded += plain ? std::string(1, c) : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

}  // namespace weir
