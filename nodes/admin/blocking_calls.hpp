#pragma once

#include <thread>

#include "actors/runtime/await.hpp"
#include "actors/runtime/call_client.hpp"
#include "actors/store/stores.hpp"
#include "messages/model/control/bus_state.hpp"

/// How a command, which runs on the pool, waits for actors.
namespace weir::admin {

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
template <class T, class Message, class... Arguments>
Result<T> ask_store(const Ref<protocol::Store>& store, Message message,
                    const Arguments&... arguments) {
  const auto send = [&](Reply<T> done) { store.tell(message, arguments..., std::move(done)); };
  return await_with_retries<T>("the store", 10s, send,
                               [](const Error& error) { return error.code == Code::interrupted; });
}

/// The streams of both stores.
Result<StoreView> view_streams(const Stores& stores);

struct BlockingBroker {
  /// Calls the broker, again if it is just starting.
  template <class Answer, class... Parameters, class... Arguments>
  Result<Answer> ask(Duration timeout, Call<Answer(Parameters...)> method,
                     const Arguments&... arguments) const {
    const auto send = [&](Reply<Answer> done) {
      client.call(method, std::move(done), arguments...);
    };
    // Once it has started, an interrupted command may have been carried out.
    return await_with_retries<Answer>("the broker", timeout, send, [&](const Error& error) {
      return error.remedy() == Remedy::retry && !progress.get()->informed;
    });
  }

  /// Has it carry out a command, and waits a moment for this node to hear of the effect.
  [[nodiscard]] Result<std::vector<Report>> execute(const BrokerCommand& command,
                                                    Duration timeout = 10s) const;

  BrokerClient client;
  Watched<const NodeProgress> progress;
  Watched<const BusState> bus_state;
};

}  // namespace weir::admin
