#pragma once

#include <functional>
#include <future>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "messages/base/units.hpp"
#include "messages/protocols/reply.hpp"

namespace weir {

class Reactor;

/// HTTP requests that run side by side on the socket loop, and reuse their connections. Its errors
/// leave out the URL, which may hold a secret. For one thread at a time.
class HttpClient {
 public:
  struct Settings {
    std::string ca;  ///< A PEM file to trust instead of the system's authorities.

    /// How long an answer may take to begin, or stall.
    Duration idle_timeout = 30s;
    uint64_t max_answer_bytes = 1 * gib;
    std::string cert;  ///< With `key`, for mutual TLS.
    std::string key;
    Duration timeout{};     ///< For all of a request, if not 0.
    bool inflates = false;  ///< Whether it asks for compressed answers.
    bool shuns_proxies = false;
  };

  struct Request {
    std::string method;
    std::string url;
    std::vector<std::string> headers;
    std::string body;
    /// If set, it is asked on the socket loop about each piece of the answer.
    std::function<bool(size_t bytes)> has_room_for;
    /// If set, it gets the pieces of a success on the socket loop, in place of `Answer::body`.
    std::function<bool(std::string_view piece)> take_piece;
  };

  struct Answer {
    long status = 0;
    std::string body;
    std::string redirect;  ///< Not followed.
    Duration retry_after{};
    std::string content_type;
    std::vector<std::pair<std::string, std::string>> headers;

    /// Whatever the case of its name. Empty if there is none.
    [[nodiscard]] std::string header(std::string_view name) const;
    [[nodiscard]] bool ok() const { return status / 100 == 2; }
    [[nodiscard]] bool is_web_page() const { return content_type.starts_with("text/html"); }
  };

  HttpClient(Reactor& reactor, Settings settings)
      : reactor_(reactor), settings_(std::move(settings)) {}

  /// `done` is answered on the socket loop, and is interrupted if the client is destroyed first.
  void send(Request request, Reply<Answer> done);
  std::future<Result<Answer>> send(Request request);

  /// Sends a request and blocks for its answer, so it is for the pool. `cancelled` is asked once a
  /// second, and ends all of the client's requests.
  Result<Answer> send_and_wait(Request request, const std::function<bool()>& cancelled = {});

 private:
  class Multi;

  Reactor& reactor_;
  Settings settings_;
  std::shared_ptr<Multi> multi_;  ///< From the first request on.
};

/// The host and port of an http or https URL, which give no secret away.
Result<std::string> origin_of(std::string_view url);

}  // namespace weir
