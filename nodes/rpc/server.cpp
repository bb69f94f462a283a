#include "nodes/rpc/server.hpp"

#include <capnp/rpc-twoparty.h>
#include <capnp/rpc.capnp.h>
#include <capnp/serialize-async.h>
#include <fmt/core.h>

#include "actors/io/socket.hpp"
#include "nodes/client/tls_stream.hpp"
#include "nodes/rpc/guarded_stream.hpp"

namespace weir::rpc {
namespace {

constexpr size_t most_connections = 10'000;
constexpr kj::Duration handshake_timeout = 10 * kj::SECONDS;

/// What the clients take.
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

  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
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

std::string peer_of(kj::AsyncIoStream& socket) {
  SocketAddress peer;
  if (kj::runCatchingExceptions([&] { socket.getpeername(peer.get(), &peer.size); }) != nullptr) {
    return "a client";
  }
  return peer.numeric().text();
}

class Acceptor final : private kj::TaskSet::ErrorHandler, private kj::ExceptionCallback {
 public:
  Acceptor(kj::Own<kj::ConnectionReceiver> listener, Session shared)
      : listener_(std::move(listener)), shared_(std::move(shared)) {}

  kj::Promise<void> accept() {
    return listener_->accept().then(
        [this](kj::Own<kj::AsyncIoStream> socket) {
          if (open_ >= most_connections) {
            connections_.add(turn_away(std::move(socket)));
            return accept();
          }
          ++open_;
          connections_.add(serve(std::move(socket)).attach(kj::defer([this] { --open_; })));
          return accept();
        },
        [this](kj::Exception&& exception) {
          return pause({Code::unavailable, exception.getDescription().cStr()});
        });
  }

 private:
  kj::Promise<void> serve(kj::Own<kj::AsyncIoStream> socket) {
    using Stream = kj::Own<kj::AsyncIoStream>;
    auto session = std::make_shared<Session>(shared_);
    session->peer = peer_of(*socket);
    const auto tls = shared_.node.gate.tls();
    auto ready =
        tls ? shared_.timer.timeoutAfter(handshake_timeout, accept_tls(std::move(socket), *tls))
            : kj::Promise<Stream>(std::move(socket));
    return ready.then(
        [session](Stream stream) {
          auto connection = kj::heap<Connection>(std::move(stream), session);
          auto closed = connection->closed();
          return closed.attach(std::move(connection));
        },
        [session](kj::Exception&& exception) -> kj::Promise<void> {
          session->node.probe.error({Code::denied, fmt::format("refused {}: {}", session->peer,
                                                               exception.getDescription().cStr())});
          return kj::READY_NOW;
        });
  }

  /// A client that expects TLS sees only the connection close.
  kj::Promise<void> turn_away(kj::Own<kj::AsyncIoStream> socket) {
    const std::string cause = fmt::format("the node has {} {}", open_, wire::connections_at_limit);
    shared_.node.probe.error({Code::full, cause});
    if (shared_.node.gate.tls()) return kj::READY_NOW;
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
        .exclusiveJoin(shared_.timer.afterDelay(1 * kj::SECONDS))
        .attach(std::move(message), std::move(unread), std::move(socket));
  }

  kj::Promise<void> pause(const Error& cause) {
    shared_.node.probe.error(cause);
    return shared_.timer.afterDelay(100 * kj::MILLISECONDS).then([this] { return accept(); });
  }

  void taskFailed(kj::Exception&& exception) override {
    shared_.node.probe.error({Code::invalid, exception.getDescription().cStr()});
  }

  /// KJ would write these to standard error itself, raw and without limit.
  void logMessage(kj::LogSeverity severity, const char* /*file*/, int /*line*/, int /*depth*/,
                  kj::String&& text) override {
    if (severity != kj::LogSeverity::INFO) shared_.node.probe.error({Code::invalid, text.cStr()});
  }

  kj::Own<kj::ConnectionReceiver> listener_;
  Session shared_;
  size_t open_ = 0;
  kj::TaskSet connections_{*this};
};

}  // namespace

Server::Server(Descriptor listener, Settings settings)
    : settings_(std::move(settings)),
      stop_(std::make_unique<Wakeup>()),
      thread_([this, listener = std::move(listener)]() mutable { run(std::move(listener)); }) {}

Server::~Server() {
  stop_->ring();
  thread_.join();
}

void Server::run(Descriptor listener) {
  pthread_setname_np(pthread_self(), "rpc");
  auto io = kj::setupAsyncIo();
  const auto inbox = std::make_shared<Inbox>();
  const Gatherer::Poster post = [inbox](Task task) { inbox->post(std::move(task)); };
  Gatherer gatherer(settings_.mesh->stores(), settings_.runtime.memory().intake, post);
  const Credit inbound(settings_.runtime.memory().intake.limit());
  const Credit overdraft(1);
  Acceptor acceptor(io.lowLevelProvider->wrapListenSocketFd(
                        listener.release(), kj::LowLevelAsyncIoProvider::TAKE_OWNERSHIP),
                    {settings_, gatherer, post, io.provider->getTimer(), inbound, overdraft});
  stop_->wait().exclusiveJoin(acceptor.accept()).exclusiveJoin(inbox->serve()).wait(io.waitScope);
  inbox->close();
}

}  // namespace weir::rpc
