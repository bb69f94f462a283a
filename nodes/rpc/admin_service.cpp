#include "messages/base/lookup.hpp"
#include "nodes/rpc/services.hpp"

namespace weir::rpc {
namespace {

constexpr uint32_t remote_tap_interval_ms = 50;

Result<std::vector<std::string>> words_of(capnp::List<capnp::Text>::Reader in) {
  constexpr size_t most_words = 64;
  if (in.size() > most_words) return fail(Code::invalid, "the command has too many words");
  return map_each(in, [](auto word) { return std::string(wire::view(word)); });
}

class TapService final : public schema::Tap::Server {
 public:
  TapService(SessionPtr session, admin::Tapping tap)
      : session_(std::move(session)), tap_(std::move(tap)) {}

 private:
  kj::Promise<void> next(NextContext context) override {
    WEIR_OR_REFUSE(context, session_->may(Right::admin));
    const uint32_t wait_ms = std::min(context.getParams().getWaitMs(),
                                      tap_.when_ready ? 60'000U : remote_tap_interval_ms);
    auto timeout = session_->timer.afterDelay(wait_ms * kj::MILLISECONDS);
    if (tap_.when_ready)
      timeout = session_->ask(tap_.when_ready).ignoreResult().exclusiveJoin(std::move(timeout));
    auto events = timeout.then([this] { return session_->ask<TappedEvents>(tap_.take); });
    return events.then([context](const Result<TappedEvents>& taken) mutable -> kj::Promise<void> {
      const auto payload =
          taken.and_then([](const TappedEvents& got) { return Payload::parse(got.events); });
      if (!payload) return refuse(context, payload.error());
      wire::write(context.getResults().initEvents((*payload)->count()), **payload);
      context.getResults().setMissed(taken->missed);
      return kj::READY_NOW;
    });
  }

  SessionPtr session_;
  admin::Tapping tap_;
};

class AdminService final : public schema::Admin::Server {
 public:
  explicit AdminService(SessionPtr session) : session_(std::move(session)) {}

 private:
  kj::Promise<void> run(RunContext context) override {
    WEIR_OR_REFUSE(context, session_->may(Right::admin));
    auto words = words_of(context.getParams().getWords());
    if (!words) return refuse(context, words.error());
    auto answered = session_->ask<admin::Answer>([&](Reply<admin::Answer> done) {
      session_->node.admin.run(std::move(*words),
                               std::string(wire::view(context.getParams().getInput())),
                               std::move(done));
    });
    return conclude(context, std::move(answered), [](auto results, const admin::Answer& answer) {
      results.setJson(answer.json);
      results.setText(answer.text);
      results.setHealthy(answer.healthy);
      results.setWarning(answer.warning);
    });
  }

  kj::Promise<void> complete(CompleteContext context) override {
    using Words = std::vector<std::string>;
    if (!session_->may(Right::admin)) return kj::READY_NOW;
    auto found = session_->ask<Words>([&](Reply<Words> done) {
      session_->node.admin.complete(words_of(context.getParams().getWords()).value_or(Words()),
                                    std::move(done));
    });
    return found.then([context](const Result<Words>& candidates) mutable {
      if (!candidates) return;
      auto list = context.getResults().initCandidates(wire::size_of(*candidates));
      for (unsigned i = 0; i < list.size(); ++i) list.set(i, (*candidates)[i]);
    });
  }

  kj::Promise<void> tap(TapContext context) override {
    WEIR_OR_REFUSE(context, session_->may(Right::admin));
    auto found = session_->ask<admin::Tapping>([&](auto done) {
      session_->node.admin.tap(context.getParams().getPath(), std::move(done));
    });
    return conclude(context, std::move(found), [this](auto results, const admin::Tapping& tapping) {
      results.setTap(kj::heap<TapService>(session_, tapping));
    });
  }

  SessionPtr session_;
};

}  // namespace

schema::Admin::Client make_admin(SessionPtr session) {
  return kj::heap<AdminService>(std::move(session));
}

}  // namespace weir::rpc
