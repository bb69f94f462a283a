#pragma once

#include <functional>
#include <memory>

#include "actors/runtime/actor.hpp"
#include "messages/protocols/pipe.hpp"

namespace weir {

/// Sends events to one destination. It must not block: waiting is a client's job.
class Forwarder {
 public:
  virtual ~Forwarder() = default;

  /// Tries once, and answers `done` when the destination has the events. Calls overlap. None
  /// may begin for an abandoned attempt, but one that is on its way is left to end: if it succeeds,
  /// it is not repeated. The error says what happens next:
  ///
  /// - `Code::invalid`: the destination has said that an event is bad, or the request too large.
  ///   The delivery is halved, and an event that fails alone becomes a dead letter.
  /// - Any other code: it is tried again. Give `RetryAdvice::likely_cause` if the events may be the
  ///   cause.
  virtual void send(const Delivery& delivery, const Attempt& attempt, Reply<> done) = 0;

  /// Sends a request without events, which shows that the way to the destination is open.
  virtual void send_empty(const Attempt& /*attempt*/, Reply<> done) {
    done(fail(Code::unavailable, "its protocol has no empty request"));
  }
};

using ForwarderFactory = std::function<std::unique_ptr<Forwarder>()>;

template <class Concrete, class... Arguments>
ForwarderFactory forwarder_of(Arguments... arguments) {
  return [=] { return std::make_unique<Concrete>(arguments...); };
}

/// The actor around a forwarder plugin. It counts, so that no plugin has to.
class ForwarderStage final : public Actor, public protocol::Forwarder {
 public:
  ForwarderStage(Context& context, const ForwarderFactory& make)
      : Actor(context), plugin_(make()) {}

  void forward(Delivery delivery, Attempt attempt, Reply<> done) override;

 private:
  std::unique_ptr<weir::Forwarder> plugin_;
  Flow backlog_;
};

}  // namespace weir
