#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "actors/runtime/part.hpp"
#include "messages/base/backoff.hpp"
#include "messages/base/resend_window.hpp"

namespace weir {

/// Sends an actor's requests pipelined and in order, and after a failure sends all that are
/// unanswered again, with back-off. Replies that come after it is destroyed are ignored.
template <class Item>
class Outbox : Part {
 public:
  using Window = ResendWindow<Item>;
  using Send = std::function<void(const Item&, const Attempt&, Reply<>)>;

  /// `retire` gets each item once it and all before it have succeeded. `progress` follows a round
  /// of those. A `window` that outlives the actor lets its successor carry on.
  Outbox(const Actor& actor, Send send, std::function<void(Item)> retire,
         std::function<void()> progress,
         std::shared_ptr<Window> window = std::make_shared<Window>())
      : Part(actor),
        send_(std::move(send)),
        retire_(std::move(retire)),
        progress_(std::move(progress)),
        window_(std::move(window)) {
    window_->rewind();
  }
  ~Outbox() {
    attempt_.abandon();
    if (trouble_) actor_.probe().unstuck();
  }

  [[nodiscard]] bool empty() const { return window_->empty(); }
  [[nodiscard]] uint64_t bytes() const { return window_->bytes(); }

  /// Why its requests fail now, if they do.
  [[nodiscard]] const std::optional<Error>& trouble() const { return trouble_; }

  void push(Item item, uint64_t bytes) {
    window_->push(std::move(item), bytes);
    send_due();
  }

  void send_due() {
    if (resting_) return;
    window_->send_due([&](typename Window::Ticket ticket, const Item& item) {
      auto done = reply([this, ticket, attempt = attempt_](const Result<>& outcome) {
        answered(ticket, attempt, outcome);
      });
      send_(item, attempt_, attempt_.guard(std::move(done)));
    });
  }

 private:
  void answered(typename Window::Ticket ticket, const Attempt& attempt, const Result<>& outcome) {
    if (outcome) {
      backoff_.reset();
      if (!resting_ && std::exchange(trouble_, std::nullopt)) actor_.probe().unstuck();
      window_->acknowledge(ticket, retire_);
      return progress_();
    }
    if (attempt != attempt_) return;
    if (outcome.error().code != Code::interrupted) {
      actor_.probe().stuck(outcome.error());
      trouble_ = outcome.error();
    }
    if (std::exchange(resting_, true)) return;
    after(backoff_.next(actor_.runtime().random()), [this] {
      resting_ = false;
      attempt_ = Attempt();
      window_->rewind();
      send_due();
      progress_();
    });
  }

  Send send_;
  std::function<void(Item)> retire_;
  std::function<void()> progress_;
  std::shared_ptr<Window> window_;
  Attempt attempt_;
  Backoff backoff_ = Backoff::between_actors();
  bool resting_ = false;
  std::optional<Error> trouble_;
};

}  // namespace weir
