#include "actors/plugins/fetchers/kubernetes/pod_watch.hpp"

#include <fmt/core.h>

#include <mutex>
#include <set>

#include "config/client_options.hpp"
#include "config/substitute.hpp"
#include "messages/base/file.hpp"
#include "messages/codecs/json/json_reader.hpp"
#include "messages/codecs/text/url.hpp"

namespace weir {
namespace {

constexpr const char* service_account = "/var/run/secrets/kubernetes.io/serviceaccount/";
constexpr uint64_t most_unread_bytes = 64 * mib;
/// The server ends a watch after this, so one that is silent for longer is dead.
constexpr Duration watch_time = 60s;
constexpr Duration first_list_wait = 5s;

}  // namespace

struct PodWatch::Arrivals {
  bool add(std::string_view piece) {
    const std::lock_guard lock(mutex);
    return bytes.append(piece).size() <= most_unread_bytes;
  }

  std::string take_lines() {
    const std::lock_guard lock(mutex);
    std::string lines = bytes.substr(0, bytes.rfind('\n') + 1);
    bytes.erase(0, lines.size());
    return lines;
  }

  std::mutex mutex;
  std::string bytes;
};

std::vector<Option> PodWatch::Settings::options() {
  return {text_option("api_server",
                      "A URL. By default, in a pod, that of its cluster, with the token and the "
                      "authority of its service account.",
                      {}, check_by<origin_of>),
          text_option("token_file", "It is read again for each request."), client_tls_option()};
}

std::optional<PodWatch::Settings> PodWatch::Settings::of(const Setting& options) {
  const Setting& tls = options["tls"];
  Settings made{options["api_server"].text,
                options["token_file"].text,
                {.ca = tls["ca"].text,
                 .idle_timeout = watch_time + 15s,
                 .max_answer_bytes = most_unread_bytes,
                 .cert = tls["cert"].text,
                 .key = tls["key"].text,
                 .inflates = true}};
  if (made.server.ends_with('/')) made.server.pop_back();
  if (!made.server.empty()) return made;
  const std::string host = process_variable("KUBERNETES_SERVICE_HOST").value_or("");
  if (host.empty()) return std::nullopt;
  made.server = fmt::format("https://{}:{}", contains(host, ':') ? '[' + host + ']' : host,
                            process_variable("KUBERNETES_SERVICE_PORT").value_or("443"));
  if (made.token_file.empty()) made.token_file = service_account + std::string("token");
  if (made.http.ca.empty()) made.http.ca = service_account + std::string("ca.crt");
  return made;
}

PodWatch::PodWatch(Settings settings, Reactor& reactor)
    : settings_(std::move(settings)), http_(reactor, settings_.http) {}

bool PodWatch::is_starting(Instant now) const {
  return !has_listed_ && !problem_ && now < first_poll_.value_or(now) + first_list_wait;
}

bool PodWatch::poll(Instant now) {
  if (!first_poll_) first_poll_ = now;
  // Before the changes are taken, so that none arrives in between.
  const bool has_ended = answer_.valid() && answer_.wait_for(0s) == std::future_status::ready;
  Result<> outcome = arrivals_ ? take_changes(now) : Result<>();
  if (has_ended) {
    const Result<HttpClient::Answer> answer = answer_.get();
    if (outcome) outcome = take_answer(answer, now);
    arrivals_.reset();
  } else if (answer_.valid() && arrivals_ && now > asked_ + 15s) {
    // A watch may be silent, and by now it would have failed to connect.
    problem_.reset();
  }
  if (outcome && !answer_.valid() && now >= next_request_) {
    asked_ = now;
    outcome = ask();
  }
  if (!outcome) {
    problem_ = outcome.error().within("cannot watch the pods at " +
                                      origin_of(settings_.server).value_or("?"));
    next_request_ = now + backoff_.next(random_);
  }
  if (now >= next_sweep_ || changed_) {
    next_sweep_ = now + 10s;
    std::erase_if(pods_, [&](const auto& one) {
      return one.second.deleted && *one.second.deleted + settings_.keeps_deleted <= now;
    });
  }
  return std::exchange(changed_, false);
}

Result<> PodWatch::ask() {
  const std::string& space = settings_.namespace_name;
  HttpClient::Request request{
      "GET",
      fmt::format("{}/api/v1{}/pods?labelSelector={}&fieldSelector={}", settings_.server,
                  space.empty() ? "" : "/namespaces/" + url_encoded(space),
                  url_encoded(settings_.label_selector), url_encoded(settings_.field_selector))};
  if (!settings_.token_file.empty()) {
    WEIR_LET(token, read_file(settings_.token_file, 1 * mib));
    WEIR_TRY(check_header_value(trim(token)));
    request.headers.push_back("Authorization: Bearer " + std::string(trim(token)));
  }
  if (version_.empty()) {
    request.url += "&limit=250&continue=" + url_encoded(listed_.next);
  } else {
    request.url +=
        fmt::format("&watch=1&allowWatchBookmarks=1&timeoutSeconds={}&resourceVersion={}",
                    watch_time / 1s, url_encoded(version_));
    arrivals_ = std::make_shared<Arrivals>();
    request.take_piece = std::bind_front(&Arrivals::add, arrivals_);
  }
  answer_ = http_.send(std::move(request));
  return {};
}

Result<> PodWatch::take_answer(const Result<HttpClient::Answer>& answer, Instant now) {
  WEIR_TRY(answer);
  if (answer->ok() && !arrivals_) return take_page(*answer, now);
  // The version is too old, or after a restore of the cluster too new.
  if (answer->status == 410 || answer->status == 504) {
    version_.clear();
    listed_ = {};
  }
  if (answer->ok() || answer->status == 410) {
    next_request_ = asked_ + 1s;
    return {};
  }
  return fail(
      Code::unavailable, "it answers {}: {}", answer->status,
      printable(shortened(
          join(json_texts(answer->body, "message").value_or(std::vector<std::string>()), ""),
          300)));
}

Result<> PodWatch::take_page(const HttpClient::Answer& answer, Instant now) {
  auto page = kubernetes::read_pod_page(answer.body);
  if (!page) return fail(page.error().within("its answer is no list of pods"));
  std::ranges::move(page->pods, std::back_inserter(listed_.pods));
  listed_.next = page->next;
  if (!listed_.next.empty()) return {};
  std::set<std::string> present;
  for (kubernetes::Pod& pod : std::exchange(listed_, {}).pods) {
    present.insert(pod.folder_uid());
    put(std::move(pod), std::nullopt);
  }
  for (auto& [uid, known] : pods_) {
    if (!known.deleted && !present.contains(uid)) put(known.pod, now);
  }
  version_ = page->version;
  has_listed_ = true;
  problem_.reset();
  backoff_.reset();
  return {};
}

Result<> PodWatch::take_changes(Instant now) {
  const std::string lines = arrivals_->take_lines();
  for (std::string_view rest = lines; !rest.empty() && !version_.empty();) {
    auto change = kubernetes::read_pod_change(take_until(rest, '\n'));
    // After an error the server ends the watch, and a new list follows.
    version_ = change && change->type != "ERROR" ? change->version : "";
    if (!change) return fail(change.error().within("its answer is no watch"));
    if (version_.empty()) break;
    problem_.reset();
    backoff_.reset();
    if (change->type != "BOOKMARK")
      put(std::move(change->pod), change->type == "DELETED" ? std::optional(now) : std::nullopt);
  }
  return {};
}

void PodWatch::put(kubernetes::Pod pod, std::optional<Instant> deleted) {
  Known& known = pods_[pod.folder_uid()];
  changed_ = changed_ || known.pod != pod || known.deleted != deleted;
  known = {std::move(pod), deleted};
}

}  // namespace weir
