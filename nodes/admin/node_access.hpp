#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "actors/cluster/mesh.hpp"
#include "actors/ingest/authorizer.hpp"
#include "actors/runtime/await.hpp"
#include "actors/runtime/runtime.hpp"
#include "actors/store/stores.hpp"
#include "config/config.hpp"
#include "nodes/assembly/configurator.hpp"

namespace weir::admin {

/// What commands can see of their node, and do to it. Every part is thread-safe, and may block.
struct NodeAccess {
  NodeIdentity identity;
  Runtime& runtime;
  Stores& stores;
  Mesh& mesh;
  Probe& rpc;
  Instant started_at;
  Configurator& config;
  apm::Service& apm;

  /// When the certificates of the listeners that have one expire.
  [[nodiscard]] std::vector<std::pair<std::string, Timestamp>> certificate_expiries() const;

  /// The streams of both stores.
  [[nodiscard]] Result<StoreView> streams() const;

  /// The actor at a path as a user typed it; "app" and "app/out" stand for a pipe and a sender.
  [[nodiscard]] Result<std::shared_ptr<Cell>> actor(std::string path) const;
};

/// What `question` finds in an actor of a known type, between two of its messages.
template <class Kind, class Question>
auto ask_actor(Cell& cell, Question question) {
  using Found = std::invoke_result_t<Question, const Kind&>;
  return await<Found>("the actor", 2s, [&](Reply<Found> done) {
    cell.post_control([question, done = std::move(done)](Recipient& actor) mutable {
      done(std::invoke(question, dynamic_cast<const Kind&>(actor)));
    });
  });
}

/// As `await`, and again for about a second while `is_starting` says so of the error.
template <class T, class Sender, class Predicate>
Result<T> await_with_retries(std::string_view whom, Duration timeout, const Sender& send,
                             Predicate is_starting) {
  constexpr int most_tries = 50;
  for (int tries = 1;; ++tries) {
    auto outcome = await<T>(whom, timeout, send);
    if (outcome || !is_starting(outcome.error()) || tries == most_tries) return outcome;
    std::this_thread::sleep_for(20ms);
  }
}

/// Asks a store, again if it is just being restarted.
template <class T, class Sender>
Result<T> ask_store(const Sender& send) {
  return await_with_retries<T>("the store", 10s, send,
                               [](const Error& error) { return error.code == Code::interrupted; });
}

/// Asks the broker, again if it is just starting.
template <class Answer, class... Parameters, class... Arguments>
Result<Answer> ask_broker(const Mesh& mesh, Duration timeout, Call<Answer(Parameters...)> method,
                          const Arguments&... arguments) {
  const auto send = [&](Reply<Answer> done) {
    mesh.broker_client.call(method, std::move(done), arguments...);
  };
  // Once it has started, an interrupted order may have been carried out.
  return await_with_retries<Answer>("the broker", timeout, send, [&](const Error& error) {
    return error.remedy() == Remedy::retry && !mesh.progress.get()->informed;
  });
}

/// Has the broker carry out an order, and waits a moment for this node to hear of the effect.
Result<std::vector<Report>> give_order(const NodeAccess& node, const BrokerCommand& order,
                                       Duration timeout = 10s);

/// The pipe and the sender that a sender's cursor is named after.
std::pair<std::string, std::string> split_cursor(const std::string& cursor);

/// Whether `wanted` is a cursor's pipe, its sender, or its sender for one tenant.
bool names_sender(const std::string& wanted, const std::string& cursor);

/// The ledgers of senders and gatherers, without those of consumer groups.
std::vector<Ledger> sender_ledgers(const StoreView& streams);

}  // namespace weir::admin
