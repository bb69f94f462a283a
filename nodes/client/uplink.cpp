#include "nodes/client/uplink.hpp"

#include <list>
#include <map>
#include <thread>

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
  return fail({Code::denied,
               refusal.message,
               {.doubt = refusal.code == Code::invalid ? Doubt::content : Doubt::none}});
}

/// One connection, and the jobs that await their answers on it.
class Session {
 public:
  Session(std::unique_ptr<Connection> connection, Wakeup& progress)
      : connection_(std::move(connection)), progress_(progress) {}
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  ~Session() {
    for (Flight& flight : flights_)
      flight.job.done(fail(broken_.value_or(weir::Error{Code::interrupted, "stopped"})));
  }

  void start(Uplink::Job job) {
    if (flights_.empty()) heard_at_ = std::chrono::steady_clock::now();
    Flight& flight = flights_.emplace_back(Flight{std::move(job)});
    for (const Slice& slice : flight.job.delivery) {
      if (flight.job.attempt.abandoned() || flight.failure) break;
      if (const auto sent = send(flight, slice); !sent) flight.failure = sent.error();
    }
    progress_.ring();
  }

  /// Answers the jobs that are complete. An error means that the connection is of no more use.
  Result<> settle() {
    flights_.remove_if([&](Flight& flight) {
      if (flight.unanswered > 0) return false;
      if (flight.failure && flight.failure->code == Code::unavailable) broken_ = flight.failure;
      if (flight.failure) flight.job.done(fail(*flight.failure));
      if (flight.calls.size() == flight.job.delivery.size()) flight.job.done({});
      return true;
    });
    if (!flights_.empty() &&
        std::chrono::steady_clock::now() - heard_at_ > Connection::silence_limit) {
      broken_ = weir::Error{Code::unavailable, "the node has stopped answering"};
    }
    return broken_ ? fail(*broken_) : Result<>();
  }

  [[nodiscard]] bool idle() const { return flights_.empty(); }

 private:
  using Key = std::pair<std::string, Id>;

  struct Flight {
    Uplink::Job job;
    std::vector<kj::Promise<void>> calls;
    size_t unanswered = 0;
    std::optional<weir::Error> failure;
  };

  Result<schema::Publisher::Client> publisher(const Key& key) {
    if (const auto found = publishers_.find(key); found != publishers_.end()) return found->second;
    if (publishers_.size() >= most_publishers) publishers_.clear();
    auto request = connection_->node().publisherRequest();
    request.setStream(key.first);
    wire::write(request.initProducer(), key.second);
    auto response = connection_->call(request);
    if (!response) return doubtful(response.error());
    return publishers_.emplace(key, response->getPublisher()).first->second;
  }

  Result<> send(Flight& flight, const Slice& slice) {
    const Key key{flight.job.stream, slice.producer};
    const uint64_t limit = connection_->max_event_bytes();
    uint64_t largest = 0;
    if (slice.events->bytes().size() > limit)
      for_each_event({slice}, [&](const weir::Event& event) {
        largest = std::max<uint64_t>(largest, event.size());
      });
    if (largest > limit) return fail(too_large(largest, limit));
    // The node would close the connection, which no retry can mend.
    const std::string frame = frame_of(slice);
    if (frame.size() > limit + 512 * kib) return fail(too_large(frame.size(), limit));
    WEIR_LET(to, publisher(key));
    auto request = to.publishRequest();
    request.setFirstSequence(slice.first_number + slice.begin);
    request.setFrame(wire::data(frame));
    const auto on_answer = [this, &flight, key](const Result<>& outcome) {
      heard_at_ = std::chrono::steady_clock::now();
      if (!outcome && !flight.failure) {
        flight.failure = doubtful(outcome.error()).value();
        flight.job.attempt.abandon();
        publishers_.erase(key);
      }
      if (--flight.unanswered == 0) progress_.ring();
    };
    ++flight.unanswered;
    flight.calls.push_back(
        request.send()
            .then([on_answer](auto&& results) { on_answer(wire::outcome_of(results)); },
                  [on_answer](kj::Exception&&) {
                    on_answer(fail(Code::unavailable, "the connection was lost"));
                  })
            .eagerlyEvaluate(nullptr));
    return {};
  }

  std::unique_ptr<Connection> connection_;
  Wakeup& progress_;
  std::map<Key, schema::Publisher::Client> publishers_;
  std::list<Flight> flights_;
  Instant heard_at_;
  std::optional<weir::Error> broken_;
};

}  // namespace

class Uplink::Impl {
 public:
  explicit Impl(const ConnectionOptions& options) : plan_(options), thread_([this] { run(); }) {}
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  ~Impl() {
    stop_.ring();
    thread_.join();
  }

  void publish(Job job) {
    const std::lock_guard lock(mutex_);
    jobs_.push_back(std::move(job));
    work_.ring();
  }

 private:
  std::vector<Job> take_jobs() {
    const std::lock_guard lock(mutex_);
    return std::exchange(jobs_, {});
  }

  void run() {
    auto io = kj::setupAsyncIo();
    bool stopping = false;
    auto stopped = stop_.wait().then([&] { stopping = true; }).fork();
    std::unique_ptr<Session> session;
    while (!stopping) {
      work_.answer();
      if (const auto sound = session ? session->settle() : Result<>(); !sound) {
        session.reset();
        std::ignore = plan_.failed(sound.error(), {});
      }
      for (Job& job : take_jobs()) {
        if (job.attempt.abandoned()) continue;
        if (!session) {
          auto dialled =
              Connection::dial(io, plan_.address(), plan_.credentials(), stopped.addBranch());
          if (!dialled) {
            std::ignore = plan_.failed(dialled.error(), {});
            job.done(fail(Code::unavailable, dialled.error().message));
            continue;
          }
          session = std::make_unique<Session>(std::move(*dialled), work_);
        }
        session->start(std::move(job));
      }
      auto news = work_.wait().exclusiveJoin(stopped.addBranch());
      if (session && !session->idle()) news = news.exclusiveJoin(after(io, 1s));
      news.wait(io.waitScope);
    }
  }

  RetryPlan plan_;  ///< For its turns among the addresses.
  std::mutex mutex_;
  std::vector<Job> jobs_;
  Wakeup work_;
  Wakeup stop_;
  std::thread thread_;
};

Uplink::Uplink(const ConnectionOptions& options) : impl_(std::make_unique<Impl>(options)) {}
Uplink::~Uplink() = default;
void Uplink::publish(Job job) { impl_->publish(std::move(job)); }

}  // namespace weir::client
