#include "nodes/rpc/server.hpp"

#include <capnp/rpc-twoparty.h>
#include <capnp/rpc.capnp.h>
#include <capnp/serialize-async.h>
#include <fmt/core.h>

#include "actors/io/acceptor.hpp"
#include "messages/base/processors.hpp"
#include "nodes/client/tls_stream.hpp"
#include "nodes/rpc/services.hpp"

namespace weir::rpc {
namespace {

constexpr size_t most_connections = 10'000;
/// Also on fewer cores, so that one client's large calls hold up few others.
constexpr unsigned least_loops = 4;
constexpr kj::Duration handshake_timeout = 10 * kj::SECONDS;

/// The most that the client libraries accept.
constexpr uint64_t largest_answer_bytes = 16 * largest_event_bytes;

class Connection {
 public:
  Connection(kj::Own<kj::AsyncIoStream> socket, const SessionPtr& session)
      : session_(session),
        socket_(std::move(socket)),
        stream_(guard(*socket_, *session)),
        // Cap'n Proto holds answers to this too. The guard sets the limit for what comes in.
        network_(*stream_, capnp::rpc::twoparty::Side::SERVER,
                 {.traversalLimitInWords = largest_answer_bytes / sizeof(capnp::word)}),
        rpc_(capnp::makeRpcServer(network_, make_node_service(session))) {
    session_->unsent_bytes = [this] { return network_.getCurrentQueueSize(); };
    rpc_.setFlowLimit(session->node.max_event_bytes / sizeof(capnp::word) + 64 * kib);
  }

  ~Connection() noexcept(false) {
    session_->unsent_bytes = [] { return 0; };
  }

  kj::Promise<void> closed() { return network_.onDisconnect(); }

 private:
  SessionPtr session_;
  kj::Own<kj::AsyncIoStream> socket_;
  kj::Own<capnp::MessageStream> stream_;
  capnp::TwoPartyVatNetwork network_;
  capnp::RpcSystem<capnp::rpc::twoparty::VatId> rpc_;
};

using Stream = kj::Own<kj::AsyncIoStream>;

Stream adopt(kj::AsyncIoContext& io, Descriptor socket) {
  using Provider = kj::LowLevelAsyncIoProvider;
  return io.lowLevelProvider->wrapSocketFd(socket.release(), Provider::TAKE_OWNERSHIP |
                                                                 Provider::ALREADY_CLOEXEC |
                                                                 Provider::ALREADY_NONBLOCK);
}

kj::Promise<void> serve(Stream socket, const SessionPtr& session) {
  const auto tls = session->node.authorizer.tls();
  auto ready =
      tls ? session->timer.timeoutAfter(handshake_timeout, accept_tls(std::move(socket), *tls))
          : kj::Promise<Stream>(std::move(socket));
  return ready.then(
      [session](Stream stream) {
        auto connection = kj::heap<Connection>(std::move(stream), session);
        auto closed = connection->closed();
        return closed.attach(std::move(connection));
      },
      [session](kj::Exception&& exception) -> kj::Promise<void> {
        session->report({Code::denied, fmt::format("refused {}: {}", session->peer,
                                                   exception.getDescription().cStr())});
        return kj::READY_NOW;
      });
}

kj::Promise<void> turn_away(Stream socket, kj::Timer& timer, const std::string& cause) {
  auto message = kj::heap<capnp::MallocMessageBuilder>(64);
  auto abort = message->initRoot<capnp::rpc::Message>().initAbort();
  abort.setReason(cause);
  abort.setType(capnp::rpc::Exception::Type::DISCONNECTED);
  // Closing on unread bytes would reset the connection, and the reason would be lost.
  auto unread = kj::heapArray<kj::byte>(4 * kib);
  auto heard = capnp::writeMessage(*socket, *message)
                   .then([&own = *socket, room = unread.asPtr()]() mutable {
                     return own.tryRead(room.begin(), room.size(), room.size()).ignoreResult();
                   });
  return heard.catch_([](kj::Exception&&) {})
      .exclusiveJoin(timer.afterDelay(1 * kj::SECONDS))
      .attach(std::move(message), std::move(unread), std::move(socket));
}

}  // namespace

/// Runs on the socket loop, and gives each connection to the event loop that has the fewest.
class Server::Acceptor {
 public:
  Acceptor(Reactor& reactor, Descriptor listener, Settings settings)
      : settings_(std::move(settings)) {
    port_.emplace(reactor, std::move(listener), std::bind_front(&Acceptor::hand_out, this), nullptr,
                  std::bind_front(&Probe::error, &probe_));
  }

  ~Acceptor() {
    port_.reset();  // Before the loops, since it adds to them.
    for (const LoopLoad& one : loops_) one.loop->stop();
  }

 private:
  struct LoopLoad {
    std::shared_ptr<Loop> loop;
    Credit connections;
  };

  void hand_out(Descriptor socket, const Address& caller) {
    if (connections_.available() == 0) return refuse_connection(std::move(socket));
    const LoopLoad* least = &*std::ranges::min_element(
        loops_, {}, [](const LoopLoad& one) { return one.connections.used(); });
    if (least->connections.used() > 0 && loops_.size() < most_loops_)
      least = &loops_.emplace_back(
          LoopLoad{std::make_shared<Loop>(probe_), connections_.window(most_connections)});
    least->loop->spawn([this, loop = least->loop, counted = least->connections.take(1),
                        socket = std::move(socket),
                        peer = caller.text()](kj::AsyncIoContext& io) mutable {
      const auto session = std::make_shared<Session>(
          Session{settings_, inbound_, loop, io.provider->getTimer(), std::move(peer)});
      return serve(adopt(io, std::move(socket)), session).attach(std::move(counted));
    });
  }

  /// A client that expects TLS sees only the connection close.
  void refuse_connection(Descriptor socket) {
    const std::string cause =
        fmt::format("the node has {} {}", most_connections, wire::connections_at_limit);
    probe_.error({Code::full, cause});
    if (settings_.authorizer.tls()) return;
    first_->spawn([socket = std::move(socket), cause](kj::AsyncIoContext& io) mutable {
      return turn_away(adopt(io, std::move(socket)), io.provider->getTimer(), cause);
    });
  }

  Settings settings_;
  Probe& probe_ = settings_.publishers.probe();
  InboundMemory inbound_{Credit(settings_.runtime.memory().intake.limit())};
  Credit connections_{most_connections, 0};
  const size_t most_loops_ = std::max(least_loops, processors());
  const std::shared_ptr<Loop> first_ = std::make_shared<Loop>(probe_);
  std::vector<LoopLoad> loops_{{first_, connections_.window(most_connections)}};
  std::optional<SocketAcceptor> port_;
};

Server::Server(Reactor& reactor, Descriptor listener, Settings settings)
    : acceptor_(std::make_unique<Acceptor>(reactor, std::move(listener), std::move(settings))) {}

Server::~Server() = default;

}  // namespace weir::rpc
