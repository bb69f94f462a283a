#pragma once

#include <capnp/rpc-twoparty.h>
#include <kj/async-io.h>
#include <weir/client.hpp>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "messages/base/address.hpp"
#include "messages/base/backoff.hpp"
#include "messages/base/tls.hpp"
#include "messages/codecs/capnp/rpc.hpp"

namespace weir::client {

inline Instant steady_now() { return std::chrono::steady_clock::now(); }

inline kj::Duration to_kj(Duration span) { return span.count() * kj::NANOSECONDS; }

/// A promise of a moment `span` from now. KJ's own idea of now stands still between waits.
kj::Promise<void> after(kj::AsyncIoContext& io, Duration span);

/// Refused credentials are not: a program should hear of them, rather than wait for ever.
inline bool is_retryable(const weir::Error& error) {
  return error.remedy() == Remedy::retry && error.code != Code::denied;
}

[[noreturn]] void raise(const weir::Error& error);

/// What a client shows a node, and what it expects of one.
struct Credentials {
  /// Throws if the authorities' file cannot be used.
  explicit Credentials(const ConnectionOptions& options);

  std::string token;
  std::optional<TlsContext> tls;
};

/// A connection to one node, used on the thread of its event loop.
class Connection {
 public:
  /// A node that is silent for this long with a call outstanding is taken to be gone.
  static constexpr Duration silence_limit = 15s;

  static Result<std::unique_ptr<Connection>> dial(kj::AsyncIoContext& io, const Address& address,
                                                  const Credentials& credentials);
  /// The same without blocking. The arguments must outlive the promise.
  static kj::Promise<Result<std::unique_ptr<Connection>>> start_dial(
      kj::AsyncIoContext& io, const Address& address, const Credentials& credentials);

  /// Shows no token and checks no certificate. `Code::denied` if something listens and does not
  /// say.
  static Result<uint16_t> ask_cluster_port(kj::AsyncIoContext& io, const Address& address,
                                           bool tls);

  Connection(kj::AsyncIoContext& io, Address address, kj::Own<kj::AsyncIoStream> stream);

  [[nodiscard]] schema::Node::Client& node() { return node_; }
  [[nodiscard]] uint64_t max_event_bytes() const { return max_event_bytes_; }

  /// What becomes of `promise`. A broken connection or a timeout is `Code::unavailable`.
  kj::Promise<Result<>> watch(kj::Promise<void> promise, Duration timeout);
  Result<> await(kj::Promise<void> promise, Duration timeout = silence_limit) {
    return watch(std::move(promise), timeout).wait(io_.waitScope);
  }

  /// Sends a request and waits for its results, which may hold a refusal.
  template <class Parameters, class Results>
  Result<capnp::Response<Results>> call(capnp::Request<Parameters, Results>& request,
                                        Duration timeout = silence_limit) {
    std::optional<capnp::Response<Results>> response;
    WEIR_TRY(await(request.send().then(
                       [&](capnp::Response<Results>&& got) { response.emplace(std::move(got)); }),
                   timeout));
    if constexpr (requires { response->hasRefusal(); }) WEIR_TRY(wire::outcome_of(*response));
    return std::move(*response);
  }

 private:
  kj::AsyncIoContext& io_;
  Address address_;
  kj::Own<kj::AsyncIoStream> stream_;
  capnp::TwoPartyVatNetwork network_;
  capnp::RpcSystem<capnp::rpc::twoparty::VatId> rpc_;
  schema::Node::Client node_;
  uint64_t max_event_bytes_ = 0;
};

/// Decides which node to try next, how long to wait first, and when to give up.
class RetryPlan {
 public:
  /// Throws if an address is malformed.
  explicit RetryPlan(ConnectionOptions options);

  [[nodiscard]] const Address& address() const { return addresses_[next_]; }

  [[nodiscard]] const Credentials& credentials() const { return credentials_; }

  void succeeded();

  /// Starts the time to giving up afresh, and leaves the back-off as it is.
  void reset_give_up_timer() { failing_since_.reset(); }

  /// The wait before the next try, or the error to give up with. `since` is when the try began.
  Result<Duration> failed(const weir::Error& error, Instant since);

  /// How long one try may wait for an answer.
  [[nodiscard]] Duration answer_timeout() const;

 private:
  ConnectionOptions options_;
  Credentials credentials_{options_};
  std::vector<Address> addresses_;
  size_t next_ = 0;
  std::optional<Instant> failing_since_;
  Instant succeeded_at_;
  Backoff backoff_{10ms, 1s};
  SystemRandom random_;
};

}  // namespace weir::client
