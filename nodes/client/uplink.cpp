#include "nodes/client/uplink.hpp"

#include <list>
#include <map>
#include <thread>

#include "messages/base/shared_instance.hpp"
#include "messages/schemas/wire.hpp"
#include "nodes/client/connection.hpp"
#include "nodes/client/wakeup.hpp"

namespace weir::client {
namespace {

constexpr size_t most_publishers = 1024;

std::string frame_of(const Slice& slice) {
  if (slice.count() == slice.events->count()) return compress(*slice.events);
  PayloadBuilder part;
  slice.events->for_each(slice.begin, slice.end,
                         [&](uint32_t /*index*/, const weir::Event& event) { part.add(event); });
  return compress(*part.finish());
}

/// A node says `invalid` of a bad event, but also of a stream that it has no room for. No
/// refusal may read as `unavailable`, which ends the connection.
Failure doubtful(const weir::Error& refusal) {
  if (refusal.remedy() == Remedy::retry) return fail(refusal);
  return fail(
      {Code::denied,
       refusal.message,
       {.likely_cause = refusal.code == Code::invalid ? LikelyCause::content : LikelyCause::none}});
}

/// A job on its way.
struct UplinkRequest {
  Uplink::Job job;
  std::vector<std::string> frames;       ///< One for each slice.
  std::vector<kj::Promise<void>> calls;  ///< For the slices that have been sent.
  size_t unanswered = 0;
  std::optional<weir::Error> failure;

  [[nodiscard]] bool has_more_to_send() const {
    return calls.size() < frames.size() && !failure && !job.attempt.abandoned();
  }
};

/// One uplink's connection and requests, on the loop's thread. A promise cannot be destroyed by its
/// own continuation, so those only take notes and notify `progress`, and `step` does the rest.
class UplinkSession {
 public:
  UplinkSession(kj::AsyncIoContext& io, std::shared_ptr<RetryPlan> plan, Wakeup& progress)
      : io_(io), plan_(std::move(plan)), progress_(progress) {}

  void add(UplinkRequest request) {
    if (requests_.empty()) heard_at_ = steady_now();
    requests_.push_back(std::move(request));
  }

  void step() {
    for (UplinkRequest& request : requests_) {
      while (!preparing_ && !broken_ && request.has_more_to_send()) send_next(request);
    }
    requests_.remove_if([&](UplinkRequest& request) {
      if (request.unanswered > 0 || request.has_more_to_send()) return false;
      if (request.failure) request.job.done(fail(*request.failure));
      if (request.calls.size() == request.frames.size()) request.job.done({});
      return true;
    });
    if (!idle() && steady_now() - heard_at_ > Connection::silence_limit)
      broken_ = weir::Error{Code::unavailable, "the node has stopped answering"};
    if (broken_) disconnect(std::exchange(broken_, {}).value());
  }

  [[nodiscard]] bool idle() const { return requests_.empty(); }

 private:
  using Key = std::pair<std::string, Id>;

  void disconnect(const weir::Error& error) {
    for (UplinkRequest& request : std::exchange(requests_, {})) request.job.done(fail(error));
    preparation_ = nullptr;
    preparing_ = false;
    publishers_.clear();
    connection_.reset();
    std::ignore = plan_->failed(error, {});
  }

  /// Nothing else is sent meanwhile, which keeps the order.
  void prepare(kj::Promise<void> promise) {
    preparing_ = true;
    preparation_ = promise.then([this] { hear(); }, [this](kj::Exception&&) { lose(); })
                       .then([this] { preparing_ = false; })
                       .eagerlyEvaluate(nullptr);
  }

  void hear() {
    heard_at_ = steady_now();
    progress_.notify();
  }

  void lose() {
    broken_ = weir::Error{Code::unavailable, "the connection was lost"};
    progress_.notify();
  }

  void refuse(UplinkRequest& request, const weir::Error& refusal) {
    if (request.failure) return;
    request.failure = doubtful(refusal).value();
    request.job.attempt.abandon();
    if (request.failure->code == Code::unavailable) broken_ = request.failure;
  }

  void dial() {
    prepare(Connection::start_dial(io_, plan_->address(), plan_->credentials())
                .then([this](Result<std::unique_ptr<Connection>> dialled) {
                  if (dialled) connection_ = std::move(*dialled);
                  if (!dialled) broken_ = weir::Error{Code::unavailable, dialled.error().message};
                }));
  }

  void open_publisher(UplinkRequest& request, const Key& key) {
    if (publishers_.size() >= most_publishers) publishers_.clear();
    auto call = connection_->node().publisherRequest();
    call.setStream(key.first);
    wire::write(call.initProducer(), key.second);
    ++request.unanswered;
    prepare(call.send().then([this, &request, key](auto&& response) {
      --request.unanswered;
      if (const auto opened = wire::outcome_of(response); !opened)
        return refuse(request, opened.error());
      publishers_.emplace(key, response.getPublisher());
    }));
  }

  /// The node would close the connection, which no retry can mend.
  [[nodiscard]] std::optional<weir::Error> size_fault(const Slice& slice,
                                                      uint64_t frame_bytes) const {
    const uint64_t limit = connection_->max_event_bytes();
    uint64_t largest = 0;
    if (slice.events->bytes().size() > limit)
      for_each_event({slice}, [&](const weir::Event& event) {
        largest = std::max<uint64_t>(largest, event.size());
      });
    if (largest > limit) return too_large(largest, limit);
    if (frame_bytes > limit + 512 * kib) return too_large(frame_bytes, limit);
    return std::nullopt;
  }

  void send_next(UplinkRequest& request) {
    if (!connection_) return dial();
    const Slice& slice = request.job.delivery[request.calls.size()];
    std::string& frame = request.frames[request.calls.size()];
    request.failure = size_fault(slice, frame.size());
    if (request.failure) return request.job.attempt.abandon();
    const Key key{request.job.stream, slice.producer};
    if (!publishers_.contains(key)) return open_publisher(request, key);
    auto call = publishers_.at(key).publishRequest();
    call.setFirstSequence(slice.first_number + slice.begin);
    call.setFrame(wire::data(std::exchange(frame, {})));
    auto on_answer = [this, &request, key](auto&& results) {
      --request.unanswered;
      hear();
      if (const auto published = wire::outcome_of(results); !published) {
        publishers_.erase(key);
        refuse(request, published.error());
      }
    };
    ++request.unanswered;
    request.calls.push_back(
        call.send().then(std::move(on_answer)).eagerlyEvaluate([this](kj::Exception&&) {
          lose();
        }));
  }

  kj::AsyncIoContext& io_;
  std::shared_ptr<RetryPlan> plan_;  ///< For its turns among the addresses.
  Wakeup& progress_;
  std::unique_ptr<Connection> connection_;
  std::map<Key, schema::Publisher::Client> publishers_;
  std::list<UplinkRequest> requests_;
  kj::Promise<void> preparation_ = nullptr;  ///< A dial, or the opening of a publisher.
  bool preparing_ = false;
  Instant heard_at_;
  std::optional<weir::Error> broken_;
};

}  // namespace

/// KJ needs a loop of its own, and all uplinks share this one.
class Uplink::Loop {
 public:
  /// `plan` stands for the uplink. Without a request, its session ends.
  void post(std::shared_ptr<RetryPlan> plan, std::optional<UplinkRequest> request) {
    const std::lock_guard lock(mutex_);
    posted_.emplace_back(std::move(plan), std::move(request));
    work_.notify();
  }

 private:
  using Posted = std::list<std::pair<std::shared_ptr<RetryPlan>, std::optional<UplinkRequest>>>;

  Posted take_posted() {
    const std::lock_guard lock(mutex_);
    return std::exchange(posted_, {});
  }

  void run(const std::stop_token& stop) {
    pthread_setname_np(pthread_self(), "uplinks");
    auto io = kj::setupAsyncIo();
    const std::stop_callback wake(stop, [this] { work_.notify(); });
    std::map<const RetryPlan*, UplinkSession> sessions;
    for (work_.clear(); !stop.stop_requested(); work_.clear()) {
      for (auto& [plan, request] : take_posted()) {
        UplinkSession& session = sessions.try_emplace(plan.get(), io, plan, work_).first->second;
        request ? session.add(std::move(*request)) : static_cast<void>(sessions.erase(plan.get()));
      }
      bool idle = true;
      for (auto& [plan, session] : sessions) {
        session.step();
        idle = idle && session.idle();
      }
      (idle ? work_.wait() : work_.wait().exclusiveJoin(after(io, 1s))).wait(io.waitScope);
    }
  }

  std::mutex mutex_;
  Posted posted_;
  Wakeup work_;
  std::jthread thread_{[this](const std::stop_token& stop) { run(stop); }};
};

Uplink::Uplink(const ConnectionOptions& options)
    : plan_(std::make_shared<RetryPlan>(options)), loop_(shared_instance<Loop>()) {}

Uplink::~Uplink() { loop_->post(plan_, std::nullopt); }

void Uplink::publish(Job job) {
  if (job.attempt.abandoned()) return;
  UplinkRequest request{std::move(job)};
  // Here, so that the one loop does not compress for all.
  for (const Slice& slice : request.job.delivery) request.frames.push_back(frame_of(slice));
  loop_->post(plan_, std::move(request));
}

}  // namespace weir::client
