#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "messages/base/result.hpp"
#include "messages/base/units.hpp"

namespace weir {

/// Blocking HTTP requests that share a connection. Its errors leave out the URL, which may hold a
/// secret. For one thread at a time.
class HttpClient {
 public:
  struct Settings {
    std::string ca;  ///< A PEM file to trust instead of the system's authorities.

    /// How long an answer may take to begin, or stall.
    Duration patience = 30s;
    uint64_t max_answer_bytes = 1 * gib;
    std::string cert;  ///< With `key`, for mutual TLS.
    std::string key;
    Duration timeout{};     ///< For all of a request, if not 0.
    bool inflates = false;  ///< Whether it asks for compressed answers.
  };

  struct Request {
    std::string method;
    std::string url;
    std::vector<std::string> headers;
    std::string_view body;
    std::function<bool()> cancelled;  ///< Asked about once a second.
  };

  struct Answer {
    long status = 0;
    std::string body;
    std::string redirect;  ///< Not followed.
    Duration retry_after{};
    std::string content_type;

    [[nodiscard]] bool ok() const { return status / 100 == 2; }
    [[nodiscard]] bool is_web_page() const { return content_type.starts_with("text/html"); }
  };

  explicit HttpClient(Settings settings);

  Result<Answer> send(const Request& request);

 private:
  Settings settings_;
  std::shared_ptr<void> curl_;
};

/// The host and port of an http or https URL, which give no secret away.
Result<std::string> origin_of(std::string_view url);

/// Percent-encodes all but unreserved characters and those in `keep`.
std::string url_encoded(std::string_view text, std::string_view keep = "");

}  // namespace weir
