#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "messages/model/stream.hpp"
#include "nodes/client/connection.hpp"
#include "nodes/client/publication.hpp"
#include "nodes/client/wakeup.hpp"

namespace weir::client {

class Producer::Impl {
 public:
  explicit Impl(ProducerOptions options)
      : options_(std::move(options)), plan_(options_.connection) {
    if (const auto named = StreamName::parse(options_.stream); !named) raise(named.error());
    thread_ = std::thread([this] { run(); });
  }

  ~Impl() {
    stop_.notify();
    thread_.join();
  }

  bool send(const Event& given, bool waits) {
    AttributeList attributes;
    for (const auto& [name, value] : given.attributes)
      attributes.set(name, std::visit([](const auto& held) { return weir::Value(held); }, value));
    const Time time =
        given.time
            ? *given.time
            : std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
    const weir::Event event{static_cast<EventKind>(given.kind), time, attributes.view(),
                            given.body};
    if (static_cast<size_t>(event.kind) >= event_kind_count) {
      raise({Code::invalid, "unknown event kind"});
    }
    std::unique_lock lock(mutex_);
    const uint64_t limit = max_event_bytes_.value_or(largest_event_bytes);
    if (event.size() > limit) raise(too_large(event.size(), limit));
    const auto has_room = [&] {
      return publication_.bytes() < std::max<size_t>(options_.buffer_bytes, 1);
    };
    if (waits) wait(lock, has_room);
    if (failure_) raise(*failure_);
    if (!has_room()) return false;
    if (publication_.add(event)) work_.notify();
    return true;
  }

  bool flush(std::optional<std::chrono::milliseconds> timeout) {
    std::unique_lock lock(mutex_);
    const auto is_done = [&, wanted = publication_.added()] {
      return publication_.settled() >= wanted;
    };
    publication_.close_batch();
    work_.notify();
    if (timeout && !changed_.wait_for(lock, *timeout, [&] { return is_done() || failure_; }))
      return false;
    wait(lock, is_done);
    if (const auto refusal = publication_.take_refusal()) raise(*refusal);
    return true;
  }

  uint64_t left_out() {
    const std::lock_guard lock(mutex_);
    return (failure_ ? publication_.added() : publication_.settled()) - publication_.acknowledged();
  }

  uint64_t acknowledged() {
    const std::lock_guard lock(mutex_);
    return publication_.acknowledged();
  }

  size_t max_event_size() {
    std::unique_lock lock(mutex_);
    limit_is_awaited_ = true;
    wait(lock, [&] { return max_event_bytes_.has_value(); });
    return *max_event_bytes_;
  }

 private:
  struct Call {
    uint64_t ticket = 0;
    kj::ForkedPromise<void> answered;
    std::shared_ptr<std::optional<Result<>>> outcome;
  };

  template <class Predicate>
  void wait(std::unique_lock<std::mutex>& lock, Predicate satisfied) {
    changed_.wait(lock, [&] { return satisfied() || failure_; });
    if (!satisfied()) raise(*failure_);
  }

  void run() {
    auto io = kj::setupAsyncIo();
    bool stopping = false;
    auto stopped = stop_.wait().then([&] { stopping = true; }).fork();
    std::unique_ptr<Connection> connection;
    while (!stopping) {
      waiting_since_ = steady_now();
      const Result<> outcome = connect(io, connection, stopped).and_then([&] {
        return publish(*connection, stopped, stopping);
      });
      if (outcome || stopping) return;
      if (outcome.error().code != Code::full) connection.reset();
      const Result<Duration> pause = plan_.failed(outcome.error(), waiting_since_);
      std::unique_lock lock(mutex_);
      publication_.rewind();
      // With nobody waiting for anything, a node that is away has cost nothing yet.
      const bool idle = publication_.settled() == publication_.added() &&
                        (!limit_is_awaited_ || max_event_bytes_);
      if (idle) plan_.reset_give_up_timer();
      if (!pause && (!idle || !is_retryable(pause.error()))) {
        failure_ = pause.error();
        return changed_.notify_all();
      }
      lock.unlock();
      after(io, pause.value_or(100ms)).exclusiveJoin(stopped.addBranch()).wait(io.waitScope);
    }
  }

  Result<> connect(kj::AsyncIoContext& io, std::unique_ptr<Connection>& connection,
                   kj::ForkedPromise<void>& stopped) {
    if (connection) return {};
    WEIR_LET(dialled,
             Connection::dial(io, plan_.address(), plan_.credentials(), stopped.addBranch()));
    connection = std::move(dialled);
    const std::lock_guard lock(mutex_);
    max_event_bytes_ = connection->max_event_bytes();
    changed_.notify_all();
    return {};
  }

  /// Runs until the producer stops, or something must be retried.
  Result<> publish(Connection& connection, kj::ForkedPromise<void>& stopped, const bool& stopping) {
    auto request = connection.node().publisherRequest();
    request.setStream(options_.stream);
    wire::write(request.initProducer(), id_);
    WEIR_LET(response, connection.call(request, plan_.answer_timeout()));
    schema::Publisher::Client publisher = response.getPublisher();
    std::deque<Call> calls;
    while (!stopping) {
      work_.clear();
      if (calls.empty()) waiting_since_ = steady_now();
      for (const Publication::Numbered& batch : take_due(connection.max_event_bytes())) {
        calls.push_back(start(publisher, batch));
      }
      auto news = work_.wait().exclusiveJoin(stopped.addBranch());
      if (!calls.empty()) news = news.exclusiveJoin(calls.front().answered.addBranch());
      const Duration left = plan_.answer_timeout() - (steady_now() - waiting_since_);
      if (!calls.empty() && left <= 0s) {
        return fail(Code::unavailable, plan_.address().text() + " has stopped answering");
      }
      WEIR_TRY(connection.await(std::move(news), calls.empty() ? forever : left));
      for (; !calls.empty() && *calls.front().outcome; calls.pop_front()) {
        WEIR_TRY(Result<>(**calls.front().outcome));
        acknowledge(calls.front().ticket);
      }
    }
    return {};
  }

  std::vector<Publication::Numbered> take_due(uint64_t max_event_bytes) {
    const std::lock_guard lock(mutex_);
    const uint64_t settled = publication_.settled();
    auto due = publication_.take_due(max_event_bytes);
    if (publication_.settled() != settled) changed_.notify_all();
    return due;
  }

  static Call start(schema::Publisher::Client& publisher, const Publication::Numbered& batch) {
    const bool small = batch.events->unpacked_bytes() < wire::least_frame_bytes;
    const std::string frame = small ? "" : compress(*batch.events);
    auto request =
        publisher.publishRequest(capnp::MessageSize{frame.size() / sizeof(capnp::word) + 256, 0});
    request.setFirstSequence(batch.first_sequence);
    if (small) {
      wire::write(request.initEvents(batch.events->count()), *batch.events);
    } else {
      request.setFrame(wire::data(frame));
    }
    auto outcome = std::make_shared<std::optional<Result<>>>();
    return {batch.ticket,
            request.send()
                .then([outcome](auto&& results) { *outcome = wire::outcome_of(results); })
                .fork(),
            outcome};
  }

  void acknowledge(uint64_t ticket) {
    plan_.succeeded();
    waiting_since_ = steady_now();
    const std::lock_guard lock(mutex_);
    publication_.acknowledge(ticket);
    changed_.notify_all();
  }

  const ProducerOptions options_;
  const Id id_ = SystemRandom().id();

  // The background thread's alone.
  RetryPlan plan_;
  Instant waiting_since_;

  std::mutex mutex_;
  std::condition_variable changed_;
  Publication publication_;
  std::optional<uint64_t> max_event_bytes_;
  bool limit_is_awaited_ = false;
  std::optional<weir::Error> failure_;

  Wakeup work_;
  Wakeup stop_;
  std::thread thread_;
};

Producer::Producer(ProducerOptions options) : impl_(std::make_unique<Impl>(std::move(options))) {}
Producer::Producer(Producer&& other) noexcept = default;
Producer& Producer::operator=(Producer&& other) noexcept = default;
Producer::~Producer() = default;

void Producer::send(const Event& event) { impl_->send(event, true); }
bool Producer::try_send(const Event& event) { return impl_->send(event, false); }
void Producer::flush() { impl_->flush(std::nullopt); }
bool Producer::flush(std::chrono::milliseconds patience) { return impl_->flush(patience); }
uint64_t Producer::left_out() const { return impl_->left_out(); }
uint64_t Producer::acknowledged() const { return impl_->acknowledged(); }
size_t Producer::max_event_size() const { return impl_->max_event_size(); }

}  // namespace weir::client
