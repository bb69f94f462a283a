#include <fmt/core.h>

#include <algorithm>

#include "nodes/rpc/services.hpp"

namespace weir::rpc {
namespace {

constexpr size_t most_calls_pipelined = 8;
constexpr uint64_t largest_read_bytes = 4 * mib;
constexpr Duration longest_wait = 60s;
/// How often a reader that waits gets to try nodes again, and to notice new ones.
constexpr Duration review_interval = 250ms;

class SubscriptionService final : public schema::Subscription::Server {
 public:
  SubscriptionService(SessionPtr session, SubscriptionPlan plan)
      : session_(std::move(session)), plan_(std::move(plan)) {}

 private:
  kj::Promise<void> next(NextContext context) override {
    if (calls_ == most_calls_pipelined)
      return refuse(context,
                    {Code::invalid, fmt::format("at most {} calls of next may be pipelined",
                                                most_calls_pipelined)});
    ++calls_;
    // Each call starts where the one before it ended.
    auto [finished, finish] = kj::newPromiseAndFulfiller<void>();
    auto turn = std::exchange(previous_, std::move(finished));
    return turn
        .then([this, context] {
          const Instant deadline =
              session_->node.runtime.now() +
              std::min<Duration>(NextContext(context).getParams().getWaitMs() * 1ms, longest_wait);
          return session_->when_writable(
              [this, context, deadline] { return serve(context, deadline); });
        })
        .attach(kj::defer([this, finish = std::move(finish)]() mutable {
          --calls_;
          finish->fulfill();
        }));
  }

  kj::Promise<void> serve(NextContext context, Instant deadline) {
    using Next = Result<std::optional<Chunk>>;
    WEIR_OR_REFUSE(context, session_->may(Right::consume, plan_.stream));
    // An answer that came too late for the last call is for this one.
    take_chunk();
    if (!unsent_.entries.empty()) return send_unsent(context);
    const auto asked = context.getParams();
    const StreamReader::Demand demand{std::min(asked.getMaxBytes(), largest_read_bytes),
                                      asked.getMaxEvents() == 0 ? UINT64_MAX : asked.getMaxEvents(),
                                      session_->node.runtime.wall()};
    next_.reset();
    auto ready =
        session_
            ->ask([&](Reply<> done) {
              plan_.reader->next(
                  demand,
                  Reply<std::optional<Chunk>>([this, done = std::move(done)](Next next) mutable {
                    if (next || next.error().code != Code::interrupted || !plan_.reader->follows())
                      next_ = std::move(next);
                    done({});
                  }));
            })
            .ignoreResult();
    if (plan_.reader->follows()) {
      // Even a call that does not wait gives the store a moment to answer.
      const Duration wait =
          std::clamp<Duration>(deadline - session_->node.runtime.now(), 10ms, review_interval);
      ready = ready.exclusiveJoin(session_->timer.afterDelay(wait.count() * kj::NANOSECONDS));
    }
    return ready.attach(kj::defer([this] { plan_.reader->stop_waiting(); }))
        .then([this, context, deadline]() mutable -> kj::Promise<void> {
          // Here and not at the call, which may have waited since before a revocation.
          WEIR_OR_REFUSE(context, session_->may(Right::consume, plan_.stream));
          if (!next_)
            return session_->node.runtime.now() < deadline ? serve(context, deadline)
                                                           : kj::READY_NOW;
          if (!*next_) return refuse(context, next_->error());
          if (take_chunk()) return send_unsent(context);
          context.getResults().setEnded(true);
          return kj::READY_NOW;
        });
  }

  /// If the reader has answered with a chunk, makes that the next to be sent.
  bool take_chunk() {
    if (!next_ || !next_->has_value() || !next_->value()) return false;
    unsent_ = std::move(*next_->value());
    next_.reset();
    return true;
  }

  kj::Promise<void> send_unsent(NextContext context) {
    return session_->when_writable([this, context]() mutable -> kj::Promise<void> {
      Chunk chunk = std::exchange(unsent_, {});
      const size_t fitting = plan_.unpack ? inflate_what_fits(chunk) : chunk.entries.size();
      unsent_ = {chunk.from,
                 {chunk.entries.begin() + static_cast<ptrdiff_t>(fitting), chunk.entries.end()},
                 chunk.until};
      chunk.entries.resize(fitting);
      unsent_.from.offset = chunk.entries.back().end;
      answer(context, chunk);
      return kj::READY_NOW;
    });
  }

  /// Unpacked events take more room than the weight that a read goes by.
  static size_t inflate_what_fits(Chunk& chunk) {
    size_t kept = 0;
    for (uint64_t bytes = 0; kept < chunk.entries.size() && bytes < largest_read_bytes; ++kept) {
      Entry& entry = chunk.entries[kept];
      if (entry.batch) entry.events = entry.inflate().value_or(nullptr);
      if (entry.events) bytes += entry.events->unpacked_bytes();
    }
    return kept;
  }

  void answer(NextContext& context, const Chunk& chunk) {
    uint64_t bytes = 0;
    for (const Entry& entry : chunk.entries)
      bytes += 64 + (entry.batch ? entry.batch->bytes().size() : 0);
    auto results = context.getResults(capnp::MessageSize{bytes / sizeof(capnp::word) + 32, 0});
    wire::write(results.initFrom(), chunk.from);
    results.setEnd(chunk.end());
    wire::fill(results.initEntries(wire::size_of(chunk.entries)), chunk.entries,
               [&](auto out, const Entry& entry) { write_entry(out, entry); });
  }

  void write_entry(schema::Subscription::Entry::Builder out, const Entry& entry) const {
    out.setFirst(entry.first);
    out.setEnd(entry.end);
    out.setEpoch(entry.epoch);
    if (!entry.batch) return entry.is_purged() ? out.setExpired() : out.setDamaged();
    if (!plan_.unpack) return out.setBatch(wire::data(entry.batch->bytes()));
    const auto events = entry.inflate();
    if (!events) return out.setDamaged();
    wire::write(out.initEvents((*events)->count()), **events);
  }

  kj::Promise<void> commit(CommitContext context) override {
    WEIR_OR_REFUSE(context, session_->may(Right::consume, plan_.stream));
    if (!plan_.has_group)
      return refuse(context, {Code::invalid, "only a subscription with a group can commit"});
    constexpr size_t most_positions = 4096;
    if (context.getParams().getPositions().size() + context.getParams().getStretches().size() >
        most_positions)
      return refuse(context, {Code::invalid, "too many positions"});
    std::vector<OffsetRange> stretches;
    for (const auto given : context.getParams().getStretches())
      stretches.push_back({wire::read(given.getEnd()), given.getFirst()});
    return conclude(context, session_->ask([&](Reply<> done) {
      plan_.reader->commit(wire::read(context.getParams().getPositions()), std::move(stretches),
                           std::move(done));
    }));
  }

  SessionPtr session_;
  std::optional<Result<std::optional<Chunk>>> next_;  ///< The reader's answer, once there is one.
  Chunk unsent_;
  SubscriptionPlan plan_;
  kj::Promise<void> previous_ = kj::READY_NOW;
  size_t calls_ = 0;
};

}  // namespace

schema::Subscription::Client make_subscription(SessionPtr session, SubscriptionPlan plan) {
  return kj::heap<SubscriptionService>(std::move(session), std::move(plan));
}

}  // namespace weir::rpc
