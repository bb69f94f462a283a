#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "actors/runtime/runtime.hpp"
#include "messages/protocols/reply.hpp"

namespace weir {

/// Named facts for `inspect`.
using Details = std::vector<std::pair<std::string, std::string>>;

/// The base of every actor. It also inherits the protocols that it speaks.
///
/// Its methods and the tasks that it schedules run one at a time, and must not block. An exception
/// ends it, along with its timers and the replies that it holds, and its supervisor starts a new
/// one. Whatever must outlive that, such as a socket or the store, is given to it by shared
/// pointer.
class Actor : public Recipient {
 public:
  explicit Actor(Context& context) : context_(context) {}

  /// The first call that it gets.
  virtual void boot(Reply<> done) { done({}); }

  /// Finishes what it can by the deadline, because it will be stopped next.
  virtual void drain(Instant /*deadline*/, Reply<> done) { done({}); }

  [[nodiscard]] virtual Details inspect() const { return {}; }
  /// For an actor that cannot answer `inspect` at once.
  virtual void describe(Reply<Details> done) const { done(inspect()); }

  [[nodiscard]] Runtime& runtime() const { return context_.runtime(); }
  [[nodiscard]] Probe& probe() const { return context_.cell().probe(); }
  [[nodiscard]] Instant now() const { return runtime().now(); }

  void after(Duration delay, Task task) const { context_.after(delay, std::move(task)); }

  /// A task that any thread can run, and that has this actor run `task` in its turn.
  [[nodiscard]] Task later(Task task) const;

  /// The same for a function that is called again and again, with the arguments for `handler`.
  template <class Handler>
  [[nodiscard]] auto callback(Handler handler) const {
    return [mailbox = context_.mailbox(), handler](auto... arguments) {
      mailbox->post([handler, held = std::tuple(std::move(arguments)...)](Recipient&) mutable {
        std::apply(handler, std::move(held));
      });
    };
  }

  /// Runs `task` after the letters that are in the mailbox now.
  void defer(Task task) const { later(std::move(task))(); }

  /// A reply whose outcome this actor handles in its turn, if it is still alive.
  template <class T = void, class Handler>
  [[nodiscard]] Reply<T> reply(Handler handler) const {
    return Reply<T>(
        [mailbox = context_.mailbox(), handler = std::move(handler)](Result<T> outcome) mutable {
          mailbox->post([handler = std::move(handler), outcome = std::move(outcome)](
                            Recipient&) mutable { handler(std::move(outcome)); });
        });
  }

  /// Runs `work`, which may block, on the pool. The work of one path runs in order, across restarts
  /// too. It may outlive the actor, so it must own what it uses.
  void offload(Task work) const { context_.cell().offload(runtime().pool(), std::move(work)); }

  /// The same, and the actor then handles what `work` returns, or crashes with what it throws.
  template <class Work, class Handler>
  void offload(Work work, Handler then) const {
    offload(
        [mailbox = context_.mailbox(), work = std::move(work), then = std::move(then)]() mutable {
          try {
            if constexpr (std::is_void_v<decltype(work())>) {
              work();
              mailbox->post([then = std::move(then)](Recipient&) mutable { then(); });
            } else {
              mailbox->post([outcome = work(), then = std::move(then)](Recipient&) mutable {
                then(std::move(outcome));
              });
            }
          } catch (const std::exception&) {
            mailbox->post([thrown = std::current_exception()](Recipient&) {
              std::rethrow_exception(thrown);
            });
          }
        });
  }

  /// Answers `done` once `busy` is false. It gives up at the deadline, or sooner if nothing has
  /// gone out of this actor for `patience`: a destination that is down is not worth waiting for.
  void finish_while(std::function<bool()> busy, Duration patience, Instant deadline,
                    Reply<> done) const;

 protected:
  [[nodiscard]] Context& context() const { return context_; }

 private:
  Context& context_;
};

/// A timer that can be set as often as one likes, and keeps few entries in the clock. It may ring
/// early, so its task looks at the time and sets it again.
class Alarm {
 public:
  Alarm(const Actor& actor, std::function<void()> task) : actor_(actor), task_(std::move(task)) {}

  void ring_by(Instant time);

 private:
  const Actor& actor_;
  std::function<void()> task_;
  std::optional<Instant> due_;
};

/// Makes the actor in `cell` fail as a bug would. Answers just before it does.
void crash(Cell& cell, Reply<> done);

template <class Concrete, class... Arguments>
ActorFactory factory_of(Arguments... arguments) {
  return [=](Context& context) { return std::make_unique<Concrete>(context, arguments...); };
}

}  // namespace weir
