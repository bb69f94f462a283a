#pragma once

#include "actors/runtime/call_server.hpp"

namespace weir {

/// Calls any node by its name, this one included. Thread-safe.
class CallClient {
 public:
  /// `self` serves its calls with `own`. It is not `clustered` if it is no broker and joins none.
  CallClient(std::string self, bool clustered, CallServer own, Ref<protocol::Links> links)
      : self_(std::move(self)),
        clustered_(clustered),
        own_(std::move(own)),
        links_(std::move(links)) {}

  [[nodiscard]] const std::string& self() const { return self_; }

  /// Calls to one node arrive in order. A broken link is `Code::unavailable`, and then the call may
  /// or may not have run. After a call fails, later ones of its attempt do not.
  template <class Answer, class... Parameters>
  void call(const std::string& node, Call<Answer(Parameters...)> method, const Attempt& attempt,
            std::type_identity_t<Reply<Answer>> done,
            const std::type_identity_t<Parameters>&... arguments) const {
    std::string request;
    (Packing<Parameters>::put(request, arguments), ...);
    send(node, method.name, std::move(request), attempt,
         converting<std::string>(std::move(done), [](const std::string& bytes) -> Result<Answer> {
           if constexpr (std::is_void_v<Answer>) {
             return {};
           } else {
             return unpack<Answer>(bytes);
           }
         }));
  }

  /// For a call that waits at the other end: abandoning `life` ends the wait, and a failure leaves
  /// `life` as it is.
  template <class Method, class Done, class... Arguments>
  void call_while(const std::string& node, Method method, const Attempt& life, Done done,
                  const Arguments&... arguments) const {
    call(node, method, life.branch(), std::move(done), arguments...);
  }

 private:
  void send(const std::string& node, const std::string& method, std::string request,
            const Attempt& attempt, Reply<std::string> done) const {
    if (node.empty() && !clustered_)
      return done(fail(Code::not_found, "this node has no broker: give it that role, or --join"));
    if (node.empty()) return done(fail(Code::unavailable, "no broker has been found yet"));
    done = attempt.guard(std::move(done));
    if (node == self_) return own_.dispatch({node, attempt}, method, request, std::move(done));
    links_.tell(&protocol::Links::call, node, method, std::move(request), attempt, std::move(done));
  }

  std::string self_;
  bool clustered_;
  CallServer own_;
  Ref<protocol::Links> links_;
};

/// Calls whichever node this one takes for the broker. Thread-safe.
struct BrokerClient {
  [[nodiscard]] bool is_self() const { return contact.get()->name == calls.self(); }
  /// Whether this node hears from it.
  [[nodiscard]] bool is_live() const { return *live.get(); }

  template <class Method, class Done, class... Arguments>
  void call(Method method, Done done, const Arguments&... arguments) const {
    calls.call(contact.get()->name, method, Attempt(), std::move(done), arguments...);
  }

  template <class Method, class Done, class... Arguments>
  void call_while(Method method, const Attempt& life, Done done,
                  const Arguments&... arguments) const {
    calls.call_while(contact.get()->name, method, life, std::move(done), arguments...);
  }

  CallClient calls;
  Watched<const BrokerContact> contact;
  Watched<const bool> live;
};

}  // namespace weir
