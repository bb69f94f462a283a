#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "messages/model/stream.hpp"
#include "nodes/client/connection.hpp"
#include "nodes/client/io_thread.hpp"
#include "nodes/client/publication.hpp"

namespace weir::client {

class Producer::Impl {
 public:
  explicit Impl(ProducerOptions options)
      : options_(std::move(options)), plan_(options_.connection) {
    if (const auto named = StreamName::parse(options_.stream); !named) raise(named.error());
    thread_->run([this] {
      running_ = run().eagerlyEvaluate([this](const kj::Exception& fault) {
        const std::lock_guard lock(mutex_);
        give_up({Code::invalid, fault.getDescription().cStr()});
      });
    });
  }

  ~Impl() {
    thread_->run([this] {
      running_ = nullptr;
      calls_.clear();
      publisher_ = nullptr;
      connection_.reset();
    });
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
  /// Publishing, which ends only with something that must be retried.
  using UntilFailure = kj::Promise<weir::Error>;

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

  /// Goes on until the producer gives up.
  kj::Promise<void> run() {
    waiting_since_ = steady_now();
    return (connection_ ? open_publisher() : connect()).then([this](const weir::Error& error) {
      calls_.clear();
      publisher_ = nullptr;
      if (error.code != Code::full) connection_.reset();
      return plan_retry(error).then([this](const Result<Duration>& pause) { return retry(pause); });
    });
  }

  /// On a thread of its own, since the program's `on_retry` may block, or use other producers.
  kj::Promise<Result<Duration>> plan_retry(const weir::Error& error) {
    auto planned = kj::newPromiseAndCrossThreadFulfiller<Result<Duration>>();
    planned_ = std::move(planned.fulfiller);
    planner_ =
        std::jthread([this, error] { planned_->fulfill(plan_.failed(error, waiting_since_)); });
    return std::move(planned.promise);
  }

  kj::Promise<void> retry(const Result<Duration>& pause) {
    planner_.join();
    const std::lock_guard lock(mutex_);
    publication_.rewind();
    // With nobody waiting for anything, a node that is away has cost nothing yet.
    const bool idle =
        publication_.settled() == publication_.added() && (!limit_is_awaited_ || max_event_bytes_);
    if (idle) plan_.reset_give_up_timer();
    if (pause || (idle && is_retryable(pause.error())))
      return after(thread_->io(), pause.value_or(100ms)).then([this] { return run(); });
    give_up(pause.error());
    return kj::READY_NOW;
  }

  void give_up(weir::Error cause) {
    failure_ = std::move(cause);
    changed_.notify_all();
  }

  UntilFailure connect() {
    return Connection::start_dial(thread_->io(), plan_.address(), plan_.credentials())
        .then([this](Result<std::unique_ptr<Connection>> dialled) -> UntilFailure {
          if (!dialled) return dialled.error();
          connection_ = std::move(*dialled);
          const std::lock_guard lock(mutex_);
          max_event_bytes_ = connection_->max_event_bytes();
          changed_.notify_all();
          return open_publisher();
        });
  }

  UntilFailure open_publisher() {
    auto request = connection_->node().publisherRequest();
    request.setStream(options_.stream);
    wire::write(request.initProducer(), id_);
    const auto opened = std::make_shared<Result<>>();
    auto answered = request.send().then([this, opened](auto&& response) {
      if ((*opened = wire::outcome_of(response))) publisher_ = response.getPublisher();
    });
    return connection_->watch(std::move(answered), plan_.answer_timeout())
        .then([this, opened](const Result<>& heard) -> UntilFailure {
          if (!heard) return heard.error();
          return *opened ? publish() : opened->error();
        });
  }

  UntilFailure publish() {
    work_.clear();
    if (calls_.empty()) waiting_since_ = steady_now();
    for (const Publication::Numbered& batch : take_due(connection_->max_event_bytes()))
      calls_.push_back(start(KJ_ASSERT_NONNULL(publisher_), batch));
    if (calls_.empty()) return work_.wait().then([this] { return publish(); });
    const Duration left = plan_.answer_timeout() - (steady_now() - waiting_since_);
    if (left <= 0s)
      return weir::Error{Code::unavailable, plan_.address().text() + " has stopped answering"};
    return connection_->watch(work_.wait().exclusiveJoin(calls_.front().answered.addBranch()), left)
        .then([this](const Result<>& heard) -> UntilFailure {
          if (!heard) return heard.error();
          for (; !calls_.empty() && *calls_.front().outcome; calls_.pop_front()) {
            if (const Result<>& stored = **calls_.front().outcome; !stored) return stored.error();
            acknowledge(calls_.front().ticket);
          }
          return publish();
        });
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
    std::unique_lock lock(mutex_);
    publication_.acknowledge(ticket);
    // Or the caller would wake only to wait for the lock.
    lock.unlock();
    changed_.notify_all();
  }

  const ProducerOptions options_;
  const Id id_ = SystemRandom().id();

  const std::shared_ptr<IoThread> thread_ = IoThread::shared();

  // That thread's alone.
  RetryPlan plan_;
  Instant waiting_since_;
  std::unique_ptr<Connection> connection_;
  kj::Maybe<schema::Publisher::Client> publisher_;
  std::deque<Call> calls_;
  kj::Promise<void> running_ = nullptr;

  std::mutex mutex_;
  std::condition_variable changed_;
  Publication publication_;
  std::optional<uint64_t> max_event_bytes_;
  bool limit_is_awaited_ = false;
  std::optional<weir::Error> failure_;

  Wakeup work_;
  kj::Own<kj::CrossThreadPromiseFulfiller<Result<Duration>>> planned_;
  std::jthread planner_;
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
