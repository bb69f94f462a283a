#pragma once

#include <capnp/capability.h>
#include <capnp/serialize-async.h>
#include <kj/timer.h>

#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "actors/cluster/stream_reader.hpp"
#include "messages/codecs/capnp/rpc.hpp"
#include "nodes/rpc/loop.hpp"
#include "nodes/rpc/server.hpp"

/// The capabilities of `schemas/weir.capnp`. Each lives on its connection's loop.
namespace weir::rpc {

/// Memory for the large messages that are still arriving, on all loops.
struct InboundMemory {
  Credit credit;
  Credit overdraft{1};  ///< The one turn to go beyond that.
  std::mutex mutex;     ///< Makes looking and taking one step.
};

/// What the capabilities of one connection share. Each holds it, which counts them.
struct Session {
  const Server::Settings& node;
  InboundMemory& inbound;
  std::shared_ptr<Loop> loop;
  kj::Timer& timer;
  std::string peer;
  Credential credential;
  std::function<size_t()> unsent_bytes = [] { return 0; };

  void report(const Error& error) const { node.publishers.probe().error(error); }

  /// Asked on every call, since a token can be revoked at any time.
  [[nodiscard]] Result<Principal> may(std::optional<Right> right) const {
    return noted(node.authorizer.check(credential, right));
  }
  [[nodiscard]] Result<> may(Right right, const StreamName& stream) const {
    return noted(node.authorizer.check(credential, right, stream));
  }

  template <class T>
  [[nodiscard]] Result<T> noted(Result<T> verdict) const {
    if (!verdict && verdict.error().code == Code::denied)
      report(verdict.error().within("refused " + peer));
    return verdict;
  }

  /// Calls `send` with a reply that any thread may answer, and promises its outcome.
  template <class T = void, class Sender>
  [[nodiscard]] kj::Promise<Result<T>> ask(Sender send) const {
    auto pair = kj::newPromiseAndFulfiller<Result<T>>();
    send(Reply<T>([home = loop, fulfiller = std::move(pair.fulfiller)](Result<T> outcome) mutable {
      home->post([fulfiller = std::move(fulfiller), outcome = std::move(outcome)]() mutable {
        fulfiller->fulfill(std::move(outcome));
      });
    }));
    return std::move(pair.promise);
  }

  /// Runs `step`, which returns a promise, once the client has read most of what it was sent.
  template <class Step>
  auto when_writable(Step step) const -> decltype(step()) {
    constexpr size_t most_unsent_bytes = 256 * kib;
    if (unsent_bytes() <= most_unsent_bytes) return step();
    return timer.afterDelay(2 * kj::MILLISECONDS).then([this, step = std::move(step)]() mutable {
      return when_writable(std::move(step));
    });
  }
};

using SessionPtr = std::shared_ptr<Session>;

/// A connection's messages, within limits. It reads a large message only against the node's credit
/// for those, reads nothing while the client is not reading, and says why a read failed.
kj::Own<capnp::MessageStream> guard(kj::AsyncIoStream& socket, const Session& session);

schema::Node::Client make_node_service(SessionPtr session);
schema::Publisher::Client make_publisher(SessionPtr session, Publisher publisher);
schema::Admin::Client make_admin(SessionPtr session);
schema::Bus::Client make_bus(SessionPtr session);

struct SubscriptionPlan {
  StreamName stream;
  std::unique_ptr<StreamReader> reader;  ///< Opened.
  bool has_group = false;
  bool unpack = false;
};

schema::Subscription::Client make_subscription(SessionPtr session, SubscriptionPlan plan);

template <class Context>
kj::Promise<void> refuse(Context& context, const Error& error) {
  wire::write(context.getResults().initRefusal(), error);
  return kj::READY_NOW;
}

/// Returns from a call's method with a refusal if `expression` holds an error.
#define WEIR_OR_REFUSE(context, expression)                     \
  do {                                                          \
    if (const auto& weir_outcome = (expression); !weir_outcome) \
      return refuse(context, weir_outcome.error());             \
  } while (false)

/// Finishes a call with a refusal, or with what `fill(results, value)` writes.
template <class Context, class T, class Fill>
kj::Promise<void> conclude(Context context, kj::Promise<Result<T>> outcome, Fill fill) {
  return outcome.then([context, fill = std::move(fill)](Result<T>&& value) mutable {
    value ? fill(context.getResults(), *value)
          : wire::write(context.getResults().initRefusal(), value.error());
  });
}

/// Finishes a call whose results hold nothing but a possible refusal.
template <class Context>
kj::Promise<void> conclude(Context context, kj::Promise<Result<>> outcome) {
  return outcome.then([context](const Result<>& done) mutable {
    auto results = context.getResults(capnp::MessageSize{8, 0});
    if (!done) wire::write(results.initRefusal(), done.error());
  });
}

}  // namespace weir::rpc
