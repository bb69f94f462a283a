#include <deque>
#include <map>

#include "messages/codecs/batch.hpp"
#include "nodes/client/connection.hpp"
#include "nodes/client/loop_thread.hpp"

namespace weir::client {
namespace {

constexpr size_t reads_ahead = 2;

/// The node answers an idle read after this long, which shows that it is alive.
constexpr uint32_t node_wait_ms = 1000;

using NextResponse = capnp::Response<schema::Subscription::NextResults>;

void write_start(schema::Start::Builder out, const Start& start) {
  switch (start.at) {
    case Start::At::earliest: return out.setEarliest();
    case Start::At::latest: return out.setLatest();
    case Start::At::offset: return out.setOffset(start.offset);
    case Start::At::time: return out.setTime(to_nanoseconds(start.time));
  }
}

}  // namespace

Attributes Record::attributes() const {
  Attributes decoded;
  weir::Attributes(encoded_attributes).for_each([&](const Attribute& attribute) {
    decoded.emplace_back(
        attribute.name,
        std::visit(
            []<class Held>(const Held& held) {
              return Value(
                  std::conditional_t<std::is_same_v<Held, std::string_view>, std::string, Held>(
                      held));
            },
            attribute.value));
  });
  return decoded;
}

class Consumer::Impl {
 public:
  explicit Impl(ConsumerOptions options)
      : options_(std::move(options)), plan_(options_.connection) {
    if (!options_.tier.empty() && !tier_named(options_.tier))
      raise({Code::invalid, "a tier is local, merged or mirror"});
    if (!options_.until.empty()) {
      const auto stop = parse_moment(options_.until, std::chrono::system_clock::now());
      if (!stop) raise(stop.error().within("until"));
      stop_ = *stop;
    }
    if (!options_.from.empty())
      start_ = *Start::parse(options_.from, std::chrono::system_clock::now()).or_else(raise);
  }

  ~Impl() {
    loop_.run([&](kj::AsyncIoContext&) { session_.reset(); });
  }

  const Polled& poll(Duration wait, size_t max_records) {
    max_records_ = max_records;
    polled_.records.clear();
    polled_.gaps.clear();
    payloads_.clear();
    const Instant deadline = steady_now() + std::min(wait, forever);
    if (!polled_.ended) {
      retrying(deadline, [&](kj::AsyncIoContext& io) { return receive(io, deadline); });
    }
    return polled_;
  }

  void commit() {
    if (options_.group.empty()) raise({Code::invalid, "only a consumer with a group can commit"});
    if (shares() ? uncommitted_.empty() : positions_.empty()) return;
    std::optional<weir::Error> refusal;
    do {
      constexpr size_t most_at_once = 1024;
      const auto end = uncommitted_.begin() +
                       static_cast<ptrdiff_t>(std::min(uncommitted_.size(), most_at_once));
      commit({uncommitted_.begin(), end}, refusal);
      uncommitted_.erase(uncommitted_.begin(), end);
    } while (!uncommitted_.empty());
    if (refusal) throw LeaseLost(refusal->message);
  }

 private:
  void commit(const std::vector<OffsetRange>& stretches, std::optional<weir::Error>& refusal) {
    retrying(Instant::max(), [&](kj::AsyncIoContext&) -> Result<> {
      auto request = session_->subscription.commitRequest();
      if (!shares()) write_positions(request.initPositions(wire::size_of(positions_)));
      wire::fill(request.initStretches(wire::size_of(stretches)), stretches,
                 [](auto to, const OffsetRange& stretch) {
                   to.setFirst(stretch.first);
                   wire::write(to.initEnd(), stretch.end);
                 });
      const auto stored = session_->connection->call(request, plan_.answer_timeout());
      if (!stored && stored.error().code != Code::lease_lost) return fail(stored.error());
      if (!stored) refusal = stored.error();
      plan_.succeeded();
      return {};
    });
  }

  struct Read {
    kj::ForkedPromise<void> answered;
    std::shared_ptr<std::optional<NextResponse>> response;
    uint64_t taken_until = 0;  ///< An offset, if a poll had room for only a part.
  };

  struct Session {
    std::unique_ptr<Connection> connection;
    schema::Subscription::Client subscription;
    std::deque<Read> reads;
    Duration silent_for{};
  };

  [[nodiscard]] bool shares() const { return !options_.group.empty() && options_.from.empty(); }

  /// Runs `step` with a subscription until it succeeds, the deadline passes, or it is hopeless.
  void retrying(Instant deadline, const std::function<Result<>(kj::AsyncIoContext&)>& step) {
    loop_.run([&](kj::AsyncIoContext& io) {
      do {
        if (steady_now() < resume_at_) {
          after(io, std::min(resume_at_, deadline) - steady_now()).wait(io.waitScope);
        }
        if (steady_now() < resume_at_) return;
        const Instant began = steady_now();
        const Result<> outcome = subscribe(io).and_then([&] { return step(io); });
        if (outcome) return;
        session_.reset();
        const Duration pause = *plan_.failed(outcome.error(), began).or_else(raise);
        resume_at_ = steady_now() + pause;
      } while (steady_now() < deadline);
    });
  }

  Result<> subscribe(kj::AsyncIoContext& io) {
    if (session_) return {};
    WEIR_LET(connection, Connection::dial(io, plan_.address(), plan_.credentials()));
    auto request = connection->node().subscribeRequest();
    request.setStream(options_.stream);
    request.setGroup(options_.group);
    request.setFollow(options_.follow);
    const auto tier = tier_named(options_.tier);
    if (tier) request.setTier(static_cast<schema::Tier>(static_cast<int>(*tier) + 1));
    if (stop_) request.setStop(to_nanoseconds(*stop_));
    wire::write(request.initMember(), member_);
    request.setLeaseMs(
        static_cast<uint32_t>(std::min<int64_t>(options_.lease.count(), UINT32_MAX)));
    write_positions(request.initKnown(wire::size_of(positions_)));
    if (start_) write_start(request.initStart(), *start_);
    const Timestamp asked_at = std::chrono::system_clock::now();
    WEIR_LET(response, connection->call(request, plan_.answer_timeout()));
    for (const Position& position : wire::read(response.getPositions())) {
      positions_.try_emplace(position.log, position);
    }
    // A log that turns up later, on another node or made anew, starts from the same moment. An
    // offset means nothing there.
    if (start_ && start_->at == Start::At::latest) {
      start_ = Start{.at = Start::At::time, .time = asked_at};
    }
    if (start_ && start_->at == Start::At::offset) start_ = Start();
    session_ =
        std::make_unique<Session>(Session{std::move(connection), response.getSubscription()});
    return {};
  }

  void write_positions(capnp::List<schema::Position>::Builder out) const {
    wire::fill(out, positions_, [](auto to, const auto& entry) { wire::write(to, entry.second); });
  }

  Result<> receive(kj::AsyncIoContext& io, Instant deadline) {
    do {
      read_ahead();
      const Instant began = steady_now();
      auto news = session_->reads.front().answered.addBranch().exclusiveJoin(
          after(io, std::max<Duration>(deadline - began, 1ms)));
      WEIR_TRY(session_->connection->await(std::move(news),
                                           plan_.answer_timeout() - session_->silent_for));
      session_->silent_for += steady_now() - began;
      const auto response = session_->reads.front().response;
      if (!*response) return {};
      Read read = std::move(session_->reads.front());
      session_->reads.pop_front();
      session_->silent_for = {};
      WEIR_TRY(wire::outcome_of(**response));
      plan_.succeeded();
      // A member takes nothing that it is not ready for, since another could have it meanwhile.
      if (!shares()) read_ahead();
      io.waitScope.poll();  // Sends those requests, for the node to work on meanwhile.
      WEIR_LET(whole, unpack(**response, read.taken_until));
      if (!whole) session_->reads.push_front(std::move(read));
    } while (polled_.records.empty() && polled_.gaps.empty() && !polled_.ended &&
             steady_now() < deadline);
    return {};
  }

  void read_ahead() {
    while (session_->reads.size() < (shares() ? 1 : reads_ahead)) {
      auto request = session_->subscription.nextRequest();
      request.setMaxBytes(options_.batch_bytes);
      request.setMaxEvents(options_.batch_records);
      request.setWaitMs(node_wait_ms);
      auto response = std::make_shared<std::optional<NextResponse>>();
      session_->reads.push_back(
          {request.send()
               .then([response](NextResponse&& got) { response->emplace(std::move(got)); })
               .fork(),
           response});
    }
  }

  /// Returns whether there was room for all of it.
  Result<bool> unpack(const NextResponse& response, uint64_t& taken_until) {
    Position at = wire::read(response.getFrom());
    const uint64_t first = at.offset = std::max(at.offset, taken_until);
    bool whole = true;
    for (const auto entry : response.getEntries()) {
      const uint64_t offered = std::min(entry.getEnd(), response.getEnd());
      if (offered <= at.offset) continue;
      const uint64_t room = max_records_ - polled_.records.size();
      const uint64_t end =
          entry.isBatch() && room < offered - at.offset ? at.offset + room : offered;
      whole = end == offered;
      if (entry.isBatch()) {
        WEIR_LET(batch, parse_batch(std::string(wire::view(entry.getBatch()))));
        WEIR_LET(events, batch->inflate());
        const Ranges had = returned_before(at.log, entry.getEpoch());
        events->for_each(static_cast<uint32_t>(at.offset - entry.getFirst()),
                         static_cast<uint32_t>(end - entry.getFirst()),
                         [&](uint32_t index, const weir::Event& event) {
                           const uint64_t offset = entry.getFirst() + index;
                           if (!had.empty() && offset < had.back().end && covers(had, offset))
                             return;
                           polled_.records.push_back({at.partition, entry.getEpoch(), offset,
                                                      event.time, static_cast<Kind>(event.kind),
                                                      event.body, event.attributes.encoded()});
                         });
        payloads_.push_back(std::move(events));
      } else {
        polled_.gaps.push_back({at.partition, at.offset, end, entry.isDamaged()});
      }
      at.offset = end;
      positions_[at.log] = at;
      if (!whole) break;
    }
    if (shares() && at.offset > first) note_returned({at, first});
    taken_until = at.offset;
    polled_.ended = whole && response.getEnded();
    return whole;
  }

  /// After a reconnect a member may be handed again what it has returned and not yet committed.
  [[nodiscard]] Ranges returned_before(const Id& log, uint64_t epoch) const {
    Ranges ranges;
    for (const OffsetRange& stretch : uncommitted_) {
      if (stretch.end.log == log && epoch <= stretch.end.epoch)
        add_range(ranges, {stretch.first, stretch.end.offset});
    }
    return ranges;
  }

  void note_returned(const OffsetRange& stretch) {
    for (OffsetRange& earlier : uncommitted_) {
      if (earlier.end.log != stretch.end.log || earlier.end.epoch != stretch.end.epoch ||
          earlier.end.offset != stretch.first)
        continue;
      earlier.end = stretch.end;
      return;
    }
    uncommitted_.push_back(stretch);
  }

  const ConsumerOptions options_;
  RetryPlan plan_;
  std::optional<Start> start_;
  std::optional<Timestamp> stop_;
  const Id member_ = SystemRandom().id();
  std::vector<OffsetRange> uncommitted_;
  std::map<Id, Position> positions_;  ///< By log, since each node has its own.
  Instant resume_at_;
  size_t max_records_ = 0;
  Polled polled_;
  std::vector<PayloadPtr> payloads_;
  std::unique_ptr<Session> session_;
  LoopThread loop_;
};

Consumer::Consumer(ConsumerOptions options) : impl_(std::make_unique<Impl>(std::move(options))) {}
Consumer::Consumer(Consumer&& other) noexcept = default;
Consumer& Consumer::operator=(Consumer&& other) noexcept = default;
Consumer::~Consumer() = default;

const Polled& Consumer::poll(std::chrono::milliseconds wait, size_t max_records) {
  return impl_->poll(std::min(wait, std::chrono::duration_cast<std::chrono::milliseconds>(forever)),
                     std::max<size_t>(max_records, 1));
}

void Consumer::commit() { impl_->commit(); }

}  // namespace weir::client
