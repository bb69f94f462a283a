#include "nodes/client/connection.hpp"

#include <fmt/core.h>

#include <cstdlib>

#include "messages/base/text.hpp"
#include "nodes/client/tls_stream.hpp"

namespace weir::client {
namespace {

constexpr Duration dial_timeout = 5s;

/// Room for the largest event that any node takes, unpacked.
constexpr capnp::ReaderOptions reader_options{.traversalLimitInWords =
                                                  16 * largest_event_bytes / sizeof(capnp::word)};

/// KJ's descriptions start with the failed call, and people want the cause that follows it.
std::string cause_in(const kj::Exception& exception) {
  const std::string_view description = exception.getDescription().cStr();
  const size_t call_end = description.rfind("): ");
  return std::string(call_end == std::string_view::npos ? description
                                                        : description.substr(call_end + 3));
}

kj::Promise<Result<>> within(kj::AsyncIoContext& io, kj::Promise<void> promise, Duration timeout) {
  return promise
      .then([] { return Result<>(); },
            [](kj::Exception&& exception) {
              return Result<>(fail(Code::unavailable, cause_in(exception)));
            })
      .exclusiveJoin(after(io, timeout).then([timeout]() -> Result<> {
        return fail(Code::unavailable, "no answer in " + format_duration(timeout));
      }));
}

using Stream = kj::Own<kj::AsyncIoStream>;

kj::Promise<Stream> connect(kj::AsyncIoContext& io, const Address& address,
                            const std::optional<TlsContext>& tls) {
  return kj::evalNow([&] { return io.provider->getNetwork().parseAddress(address.text()); })
      .then([](kj::Own<kj::NetworkAddress> resolved) {
        return resolved->connect().attach(std::move(resolved));
      })
      .then([&](Stream stream) -> kj::Promise<Stream> {
        if (!tls) return stream;
        return connect_tls(std::move(stream), *tls, address.host);
      });
}

capnp::Capability::Client bootstrap(capnp::RpcSystem<capnp::rpc::twoparty::VatId>& rpc) {
  capnp::MallocMessageBuilder message(8);
  auto server = message.initRoot<capnp::rpc::twoparty::VatId>();
  server.setSide(capnp::rpc::twoparty::Side::SERVER);
  return rpc.bootstrap(server);
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing here sets one.
  return std::string(trim(value == nullptr ? "" : value));
}

}  // namespace

std::vector<std::string> default_nodes() {
  const std::string nodes = variable("WEIR_NODE");
  return split(nodes.empty() ? "127.0.0.1:7400" : nodes, ',');
}

std::string default_token() { return variable("WEIR_TOKEN"); }
std::string default_ca() { return variable("WEIR_CA"); }

kj::Promise<void> after(kj::AsyncIoContext& io, Duration span) {
  return io.provider->getTimer().atTime(kj::systemPreciseMonotonicClock().now() + to_kj(span));
}

void raise(const weir::Error& error) { throw Error(error.message, is_retryable(error)); }

Credentials::Credentials(const ConnectionOptions& options) : token(options.token) {
  if (!options.ca.empty() || options.tls) tls = *TlsContext::for_client(options.ca).or_else(raise);
}

Connection::Connection(kj::AsyncIoContext& io, Address address, kj::Own<kj::AsyncIoStream> stream)
    : io_(io),
      address_(std::move(address)),
      stream_(std::move(stream)),
      network_(*stream_, capnp::rpc::twoparty::Side::CLIENT, reader_options),
      rpc_(capnp::makeRpcClient(network_)),
      node_(bootstrap(rpc_).castAs<schema::Node>()) {}

Result<std::unique_ptr<Connection>> Connection::dial(kj::AsyncIoContext& io, const Address& address,
                                                     const Credentials& credentials) {
  return start_dial(io, address, credentials).wait(io.waitScope);
}

kj::Promise<Result<std::unique_ptr<Connection>>> Connection::start_dial(
    kj::AsyncIoContext& io, const Address& address, const Credentials& credentials) {
  struct Progress {
    std::unique_ptr<Connection> connection;
    std::optional<Result<>> admitted;
  };
  auto progress = kj::heap<Progress>();
  auto& connection = progress->connection;
  auto& admitted = progress->admitted;
  auto greeted = connect(io, address, credentials.tls)
                     .then([&](Stream stream) {
                       connection = std::make_unique<Connection>(io, address, std::move(stream));
                       auto hello = connection->node().helloRequest();
                       hello.setToken(credentials.token);
                       return hello.send();
                     })
                     .then([&](capnp::Response<schema::Node::HelloResults>&& hello) {
                       connection->max_event_bytes_ = hello.getMaxEventSize();
                       admitted = wire::outcome_of(hello);
                     });
  auto conclude = [&](const Result<>& outcome) -> Result<std::unique_ptr<Connection>> {
    if (admitted && *admitted) return std::move(connection);
    if (admitted) return fail(admitted->error().within(address.text()));
    // By its text, since a node's refusal has the same type as a closed socket: DISCONNECTED.
    const bool is_turned_away = outcome.error().message.ends_with(wire::connections_at_limit);
    if (connection && !is_turned_away) {
      return fail(Code::unavailable, "{} does not answer as a Weir node's RPC port{}",
                  address.text(),
                  credentials.tls ? "" : "; if it uses TLS, give its authority (--ca)");
    }
    const std::string& cause = outcome.error().message;
    return fail(cause.starts_with(untrusted_certificate) ? Code::denied : Code::unavailable,
                fmt::format("cannot connect to {}: {}", address.text(), cause));
  };
  return within(io, std::move(greeted), dial_timeout)
      .then(std::move(conclude))
      .attach(std::move(progress));
}

Result<uint16_t> Connection::ask_cluster_port(kj::AsyncIoContext& io, const Address& address,
                                              bool tls) {
  const std::optional<TlsContext> context =
      tls ? std::optional(TlsContext::trusting_anyone()) : std::nullopt;
  std::unique_ptr<Connection> connection;
  uint16_t port = 0;
  auto asked = connect(io, address, context)
                   .then([&](Stream stream) {
                     connection = std::make_unique<Connection>(io, address, std::move(stream));
                     return connection->node().clusterPortRequest().send();
                   })
                   .then([&](auto&& response) { port = response.getPort(); });
  const auto outcome = within(io, std::move(asked), 1s).wait(io.waitScope);
  if (outcome) return port;
  return fail(connection ? Code::denied : Code::unavailable, outcome.error().message);
}

kj::Promise<Result<>> Connection::watch(kj::Promise<void> promise, Duration timeout) {
  return within(io_, std::move(promise), timeout).then([this](const Result<>& outcome) {
    return outcome.map_error([&](const weir::Error& error) {
      return error.within("lost the connection to " + address_.text());
    });
  });
}

RetryPlan::RetryPlan(ConnectionOptions options) : options_(std::move(options)) {
  for (const std::string& node : options_.nodes)
    addresses_.push_back(*Address::parse(node).or_else(raise));
  if (addresses_.empty()) raise({Code::invalid, "no node is given"});
}

void RetryPlan::succeeded() {
  failing_since_.reset();
  succeeded_at_ = std::chrono::steady_clock::now();
  backoff_.reset();
}

Result<Duration> RetryPlan::failed(const weir::Error& error, Instant since) {
  if (!is_retryable(error)) return fail(error);
  if (!failing_since_) failing_since_ = std::max(since, succeeded_at_);
  const Duration failing_for = std::chrono::steady_clock::now() - *failing_since_;
  if (options_.give_up_after && failing_for >= *options_.give_up_after) {
    return fail(error.within("gave up after " + format_duration(*options_.give_up_after)));
  }
  if (options_.on_retry) options_.on_retry(error.message);
  // A node that is merely full has the stream's earlier events, and so keeps its later ones.
  if (error.code != Code::full) next_ = (next_ + 1) % addresses_.size();
  return backoff_.next(random_);
}

Duration RetryPlan::answer_timeout() const {
  return std::clamp<Duration>(options_.give_up_after.value_or(1h), 2s, Connection::silence_limit);
}

}  // namespace weir::client
