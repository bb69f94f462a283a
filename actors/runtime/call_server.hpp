#pragma once

#include <map>
#include <mutex>

#include "actors/runtime/watched.hpp"
#include "messages/base/text.hpp"
#include "messages/protocols/cluster.hpp"
#include "messages/protocols/ref.hpp"

namespace weir {

/// The calls that a node serves, by name. Copies share them; thread-safe.
class CallServer {
 public:
  /// The broker's calls are refused while `broker` is not this node, `self`.
  CallServer(std::string self, Watched<const BrokerContact> broker)
      : self_(std::move(self)), broker_(std::move(broker)) {}

  /// `handler` gets the caller, the reply and the arguments. It runs on any thread, and must not
  /// block.
  template <class Answer, class... Parameters, class Handler>
  void serve(Call<Answer(Parameters...)> method, Handler handler) const {
    auto packed = std::make_shared<const PackedHandler>(
        [handler](const Caller& caller, std::string_view request, Reply<std::string> done) {
          auto arguments = unpack<std::tuple<Parameters...>>(request);
          if (!arguments) return done(fail(arguments.error()));
          auto answer = converting<Answer>(std::move(done), [](const auto&... value) {
            return (std::string() + ... + pack(value));
          });
          std::apply(
              [&](Parameters&... each) { handler(caller, std::move(answer), std::move(each)...); },
              *arguments);
        });
    const std::lock_guard lock(table_->mutex);
    table_->handlers[method.name] = std::move(packed);
  }

  /// Serves a call with a message to an actor. The message takes the call's parameters, then the
  /// caller's attempt if it wants that, and then the reply.
  template <class Method, class Protocol, class Message>
  void route(Method method, Ref<Protocol> actor, Message message) const {
    serve(method, [actor, message](const Caller& caller, auto done, auto... arguments) {
      if constexpr (std::is_invocable_v<Message, Protocol&, decltype(arguments)..., Attempt,
                                        decltype(done)>) {
        actor.tell(message, std::move(arguments)..., caller.attempt, std::move(done));
      } else {
        actor.tell(message, std::move(arguments)..., std::move(done));
      }
    });
  }

  void dispatch(const Caller& caller, const std::string& method, std::string_view request,
                Reply<std::string> done) const {
    std::unique_lock lock(table_->mutex);
    const auto found = table_->handlers.find(method);
    const auto handler = found == table_->handlers.end() ? nullptr : found->second;
    lock.unlock();
    if (method.starts_with("broker.") && (!handler || broker_.get()->name != self_))
      return done(fail(Code::unavailable, self_ + " is not the broker"));
    if (!handler) return done(fail(Code::unavailable, self_ + " does not serve " + quote(method)));
    (*handler)(caller, request, std::move(done));
  }

 private:
  using PackedHandler = std::function<void(const Caller&, std::string_view, Reply<std::string>)>;

  struct Table {
    std::mutex mutex;
    std::map<std::string, std::shared_ptr<const PackedHandler>> handlers;
  };

  std::string self_;
  Watched<const BrokerContact> broker_;
  std::shared_ptr<Table> table_ = std::make_shared<Table>();
};

}  // namespace weir
