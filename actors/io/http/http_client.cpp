#include "actors/io/http/http_client.hpp"

#include <curl/curl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <mutex>
#include <set>

#include "actors/io/reactor.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/text/binary_text.hpp"

namespace weir {
namespace {

/// By default libcurl closes idle connections as soon as few requests are under way.
constexpr long most_kept_connections = 256;

LikelyCause likely_cause_after(CURLcode code) {
  switch (code) {
    case CURLE_OPERATION_TIMEDOUT: return LikelyCause::size;
    // Some servers hang up on a request that is too large, or that makes them fail.
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_GOT_NOTHING:
    case CURLE_HTTP2_STREAM: return LikelyCause::unknown;
    default: return LikelyCause::none;
  }
}

/// One request, and its answer so far. libcurl points into it, so it stays where it is.
class CurlTransfer {
 public:
  CurlTransfer(const HttpClient::Settings& settings, HttpClient::Request request,
               Reply<HttpClient::Answer> done)
      : body_(std::move(request.body)),
        max_answer_bytes_(settings.max_answer_bytes),
        has_room_for_(std::move(request.has_room_for)),
        take_piece_(std::move(request.take_piece)),
        done_(std::move(done)) {
    CURL* curl = handle();
    for (const std::string& header : request.headers)
      curl_slist_append(headers_.get(), header.c_str());
    curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers_.get());
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, this);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    // Otherwise ending a request waits for its name lookup, however long that hangs.
    curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 10L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, static_cast<long>(settings.idle_timeout / 1s));
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, static_cast<long>(settings.timeout / 1ms));
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method.c_str());
    if (request.method == "PUT" || request.method == "POST") {
      curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body_.size()));
      curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body_.data());
    }
    if (!settings.ca.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, settings.ca.c_str());
    if (!settings.cert.empty()) {
      curl_easy_setopt(curl, CURLOPT_SSLCERT, settings.cert.c_str());
      curl_easy_setopt(curl, CURLOPT_SSLKEY, settings.key.c_str());
    }
    if (settings.inflates) curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "gzip");
    if (settings.shuns_proxies) curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
  }

  [[nodiscard]] CURL* handle() const { return curl_.get(); }
  void finish(CURLcode code) { done_(code == CURLE_OK ? take_answer() : fail(error_of(code))); }

 private:
  static size_t collect(char* data, size_t size, size_t count, void* transfer) {
    auto& self = *static_cast<CurlTransfer*>(transfer);
    long status = 0;
    curl_easy_getinfo(self.handle(), CURLINFO_RESPONSE_CODE, &status);
    if (self.take_piece_ && status == 200)
      return self.take_piece_({data, size * count}) ? size * count : 0;
    if (self.received_.size() + size * count > self.max_answer_bytes_) return 0;
    self.lacked_room_ = self.has_room_for_ && !self.has_room_for_(size * count);
    if (self.lacked_room_) return 0;
    self.received_.append(data, size * count);
    return size * count;
  }

  [[nodiscard]] Error error_of(CURLcode code) const {
    if (lacked_room_) return {Code::unavailable, "too many large answers are arriving at once"};
    if (code == CURLE_UNSUPPORTED_PROTOCOL)
      return {Code::unavailable, "the answer is not HTTP/1.1; is that port for gRPC or TLS?"};
    return {Code::unavailable,
            code == CURLE_WRITE_ERROR
                ? fmt::format("the answer is over {}", format_size(max_answer_bytes_))
                : curl_easy_strerror(code),
            {.likely_cause = likely_cause_after(code)}};
  }

  Result<HttpClient::Answer> take_answer() {
    const auto text_of = [&](CURLINFO what) {
      const char* text = nullptr;
      curl_easy_getinfo(handle(), what, &text);
      return std::string(text == nullptr ? "" : text);
    };
    long status = 0;
    curl_off_t seconds = 0;
    curl_easy_getinfo(handle(), CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(handle(), CURLINFO_RETRY_AFTER, &seconds);
    std::vector<std::pair<std::string, std::string>> headers;
    for (curl_header* one = nullptr;
         (one = curl_easy_nextheader(handle(), CURLH_HEADER, -1, one)) != nullptr;)
      headers.emplace_back(to_lower(one->name), one->value);
    return HttpClient::Answer{status,
                              std::move(received_),
                              text_of(CURLINFO_REDIRECT_URL),
                              std::chrono::seconds(std::clamp<curl_off_t>(seconds, 0, 24h / 1s)),
                              text_of(CURLINFO_CONTENT_TYPE),
                              std::move(headers)};
  }

  std::string body_;
  std::string received_;
  uint64_t max_answer_bytes_;
  std::function<bool(size_t)> has_room_for_;
  std::function<bool(std::string_view)> take_piece_;
  bool lacked_room_ = false;
  Reply<HttpClient::Answer> done_;
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{
      curl_slist_append(nullptr, "Expect:"), curl_slist_free_all};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl_{curl_easy_init(), curl_easy_cleanup};
};

}  // namespace

std::string HttpClient::Answer::header(std::string_view name) const {
  const auto found =
      std::ranges::find(headers, to_lower(name), &decltype(headers)::value_type::first);
  return found == headers.end() ? "" : found->second;
}

/// libcurl's multi handle, which the socket loop drives. Its callbacks run under the mutex.
class HttpClient::Multi : public std::enable_shared_from_this<Multi> {
 public:
  explicit Multi(Reactor& reactor) : reactor_(reactor), timer_(reactor) {
    curl_multi_setopt(handle_, CURLMOPT_SOCKETFUNCTION, on_socket);
    curl_multi_setopt(handle_, CURLMOPT_SOCKETDATA, this);
    curl_multi_setopt(handle_, CURLMOPT_TIMERFUNCTION, on_timer);
    curl_multi_setopt(handle_, CURLMOPT_TIMERDATA, this);
    curl_multi_setopt(handle_, CURLMOPT_MAXCONNECTS, most_kept_connections);
    // A connection for each request, so that a broken one fails no other.
    curl_multi_setopt(handle_, CURLMOPT_PIPELINING, CURLPIPE_NOTHING);
  }
  ~Multi() {
    for (const auto& [curl, transfer] : transfers_) curl_multi_remove_handle(handle_, curl);
    curl_multi_cleanup(handle_);
  }

  void add(std::unique_ptr<CurlTransfer> transfer) {
    const std::lock_guard lock(mutex_);
    CURL* curl = transfer->handle();
    require(curl_multi_add_handle(handle_, curl) == CURLM_OK, "libcurl takes a request");
    transfers_[curl] = std::move(transfer);
  }

 private:
  // A wait that is no longer wanted is left to fire, which does no harm.
  static int on_socket(CURL* /*curl*/, curl_socket_t socket, int what, void* multi, void* /*own*/) {
    auto& self = *static_cast<Multi*>(multi);
    self.wanted_.erase(socket);
    if (what != CURL_POLL_REMOVE) self.wanted_[socket] = what;
    self.unwatched_.insert(socket);
    return 0;
  }

  static int on_timer(CURLM* /*handle*/, long milliseconds, void* multi) {
    auto& self = *static_cast<Multi*>(multi);
    milliseconds < 0 ? self.timer_.cancel()
                     : self.timer_.set(milliseconds * 1ms, self.driving(CURL_SOCKET_TIMEOUT, 0));
    return 0;
  }

  Task driving(curl_socket_t socket, int events) {
    return [weak = weak_from_this(), socket, events] {
      if (const auto self = weak.lock()) {
        for (const auto& [transfer, code] : self->drive(socket, events)) transfer->finish(code);
      }
    };
  }

  /// Returns the transfers that have ended, to be answered outside the mutex.
  std::vector<std::pair<std::unique_ptr<CurlTransfer>, CURLcode>> drive(curl_socket_t socket,
                                                                        int events) {
    std::vector<std::pair<std::unique_ptr<CurlTransfer>, CURLcode>> ended;
    const std::lock_guard lock(mutex_);
    int count = 0;
    curl_multi_socket_action(handle_, socket, events, &count);
    while (const CURLMsg* message = curl_multi_info_read(handle_, &count)) {
      CURL* curl = message->easy_handle;
      ended.emplace_back(std::move(transfers_.extract(curl).mapped()), message->data.result);
      curl_multi_remove_handle(handle_, curl);
    }
    unwatched_.insert(socket);
    for (const curl_socket_t each : std::exchange(unwatched_, {})) {
      const int what = wanted_.contains(each) ? wanted_.at(each) : CURL_POLL_NONE;
      if ((what & CURL_POLL_IN) != 0)
        reactor_.when(Reactor::Event::readable, each, driving(each, CURL_CSELECT_IN));
      if ((what & CURL_POLL_OUT) != 0)
        reactor_.when(Reactor::Event::writable, each, driving(each, CURL_CSELECT_OUT));
    }
    return ended;
  }

  Reactor& reactor_;
  std::mutex mutex_;
  CURLM* handle_ = curl_multi_init();
  std::map<CURL*, std::unique_ptr<CurlTransfer>> transfers_;
  std::map<curl_socket_t, int> wanted_;
  std::set<curl_socket_t> unwatched_;  ///< Their waits have fired or changed.
  Reactor::Timer timer_;
};

void HttpClient::send(Request request, Reply<Answer> done) {
  // It comes first, since making it initializes the library.
  auto transfer = std::make_unique<CurlTransfer>(settings_, std::move(request), std::move(done));
  if (!multi_) multi_ = std::make_shared<Multi>(reactor_);
  multi_->add(std::move(transfer));
}

std::future<Result<HttpClient::Answer>> HttpClient::send(Request request) {
  std::promise<Result<Answer>> promise;
  auto answer = promise.get_future();
  send(std::move(request),
       Reply<Answer>([promise = std::move(promise)](Result<Answer> got) mutable {
         promise.set_value(std::move(got));
       }));
  return answer;
}

Result<HttpClient::Answer> HttpClient::send_and_wait(Request request,
                                                     const std::function<bool()>& cancelled) {
  auto answer = send(std::move(request));
  while (answer.wait_for(1s) != std::future_status::ready) {
    if (!cancelled || !cancelled()) continue;
    multi_.reset();
    return fail(Code::interrupted, "the request was cancelled");
  }
  return answer.get();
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

}  // namespace weir
