#include <fmt/core.h>

#include "actors/io/acceptor.hpp"
#include "actors/io/socket.hpp"
#include "actors/plugins/receivers/grpc_connections.hpp"
#include "actors/plugins/receivers/inbound_call.hpp"
#include "actors/plugins/receivers/pending_messages.hpp"
#include "actors/plugins/receivers/request_server.hpp"
#include "messages/base/text.hpp"

namespace weir {
namespace {

constexpr Duration measuring_interval = 100ms;

/// What the library holds for one port. Calls report to it with the library's lock held, so nobody
/// may call the library with this one held.
struct GrpcUsage {
  explicit GrpcUsage(const Credit& arriving) : connections(arriving) {}

  std::mutex mutex;
  GrpcConnections connections;
  PendingMessages pending;
};

struct GrpcListener {
  Descriptor socket;
  std::shared_ptr<GrpcUsage> usage;
};

/// Accepts connections, and starts each call on a worker.
class GrpcServerActor final : public RequestServer {
 public:
  GrpcServerActor(Context& context, Settings settings, std::shared_ptr<GrpcListener> listener,
                  std::shared_ptr<GrpcServer> server, Reactor* reactor)
      : RequestServer(context, std::move(settings)),
        listener_(std::move(listener)),
        server_(std::move(server)),
        reactor_(reactor) {
    for (const auto& binding : this->settings().bindings) {
      for (const GrpcEndpoint& endpoint : binding->grpc) {
        Route& route = routes_[endpoint.method];
        if (route.targets.empty() || (endpoint.preferred && !route.endpoint.preferred))
          route.endpoint = endpoint;
        route.targets.push_back(binding->target);
      }
    }
  }

  /// Ends the open streams, or their clients would notice only by losing their next message. A call
  /// whose one message is being stored still gets its answer.
  ~GrpcServerActor() override {
    end_calls(streams_, "interrupted by a restart");
    end_calls(pending_since(Instant::max()), "interrupted by a restart");
  }

  void boot(Reply<> done) override {
    measure();
    accept();
    end_stalled_calls();
    done({});
  }

  void handle(const std::shared_ptr<GrpcServerCall>& call) {
    measure_soon();
    std::unique_lock lock(usage_.mutex);
    usage_.connections.called(call->peer);
    lock.unlock();
    const auto found = routes_.find(call->method);
    if (found == routes_.end()) {
      const std::string reason =
          "no pipe takes the method " + printable(call->method.substr(0, 200));
      ingress()->note_refusal(call->peer, {Code::not_found, reason});
      return call->finish({GrpcCode::unimplemented, reason});
    }
    const auto& [endpoint, targets] = found->second;
    const auto inbound = std::make_shared<InboundCall>(ingress(), call, targets);
    if (const Result<> allowed = inbound->admit(); !allowed)
      return inbound->refuse(allowed.error());
    Result<uint64_t> ticket = UINT64_MAX;
    if (endpoint.unary) {
      const std::lock_guard counting(usage_.mutex);
      ticket = usage_.pending.expect(call, now());
    } else {
      remember_stream(call);
    }
    if (!ticket) return inbound->refuse(ticket.error());
    inbound->before_read = meter(inbound, *ticket);
    endpoint.serve(inbound);
  }

 private:
  struct Route {
    GrpcEndpoint endpoint;
    Targets targets;
  };

  using Calls = std::vector<std::weak_ptr<GrpcServerCall>>;

  static void end_calls(const Calls& calls, const char* reason) {
    for (const auto& held : calls) {
      if (const auto call = held.lock()) call->finish({GrpcCode::unavailable, reason});
    }
  }

  void remember_stream(const std::shared_ptr<GrpcServerCall>& call) {
    if (streams_.size() == streams_.capacity()) {
      std::erase_if(streams_, [](const auto& stream) { return stream.expired(); });
      streams_.reserve(2 * streams_.size() + 64);
    }
    streams_.push_back(call);
  }

  std::function<Reply<uint64_t>()> meter(const std::shared_ptr<InboundCall>& inbound,
                                         uint64_t ticket) {
    return [usage = listener_->usage, server = Ref<GrpcServerActor>(context().mailbox()),
            call = std::weak_ptr(inbound), peer = inbound->stream().peer, ticket] {
      const std::lock_guard lock(usage->mutex);
      if (usage->connections.is_idle()) server.tell(&GrpcServerActor::measure_soon);
      usage->connections.await(peer);
      return Reply<uint64_t>([usage, call, peer, ticket](const Result<uint64_t>& outcome) {
        const uint64_t bytes = outcome.value_or(0);
        std::unique_lock counting(usage->mutex);
        usage->connections.arrived(peer, bytes);
        if (ticket == UINT64_MAX || usage->pending.arrived(ticket, bytes) || bytes == 0) return;
        counting.unlock();
        // The client is being told to send this message again, so it must not be stored.
        if (const auto late = call.lock())
          late->refuse({Code::unavailable, "its message came too late"});
      });
    };
  }

  Calls pending_since(Instant limit) {
    const std::lock_guard lock(usage_.mutex);
    return usage_.pending.expire(limit);
  }

  /// A call that never sends its message keeps the library's own idle timeout from running out.
  void end_stalled_calls() {
    const Duration patience = std::min<Duration>(settings().port.idle_timeout, 24h);
    end_calls(pending_since(now() - patience), "its message did not come within idle_timeout");
    after(patience / 2, [this] { end_stalled_calls(); });
  }

  void measure_soon() { measuring_.ring_by(now() + measuring_interval); }

  void measure() {
    const std::lock_guard lock(usage_.mutex);
    if (const size_t closed = usage_.connections.review(now()); closed > 0) {
      probe().error({Code::full, fmt::format("closed {} connections whose messages stalled while "
                                             "the node's memory (node.memory) was in use",
                                             closed)});
    }
    if (!usage_.connections.is_idle()) measure_soon();
  }

  void accept() {
    for (std::unique_lock lock(usage_.mutex);
         usage_.connections.has_room(settings().port.max_connections); lock.lock()) {
      auto next = accept_next(listener_->socket.get());
      if (!next) break;
      auto& caller = *next;
      if (!caller)
        return reactor_->when(Reactor::Event::readable, listener_->socket.get(),
                              later([this] { accept(); }));
      usage_.connections.add(caller->socket.get(), caller->peer.port);
      lock.unlock();
      server_->serve(std::move(caller->socket));
    }
    after(accept_pause, [this] { accept(); });
  }

  std::shared_ptr<GrpcListener> listener_;
  GrpcUsage& usage_ = *listener_->usage;
  std::shared_ptr<GrpcServer> server_;
  Reactor* reactor_;
  std::map<std::string, Route> routes_;
  Calls streams_;
  Alarm measuring_{*this, [this] { measure(); }};
};

Result<ActorSpec> make_grpc_server(const ServerPlan& plan, Wiring& wiring) {
  const Address address = plan.options["listen"].address();
  WEIR_LET(settings, RequestServer::Settings::of(plan, wiring, true, nullptr));
  WEIR_LET(tls, read_pem_files(plan.options));
  WEIR_LET(listener, wiring.retain<GrpcListener>("grpc:" + address.text(), [&] {
    return listen_on(address).map([&](Descriptor socket) {
      return std::make_shared<GrpcListener>(
          GrpcListener{std::move(socket),
                       std::make_shared<GrpcUsage>(wiring.services().runtime.memory().arriving)});
    });
  }));
  // Its connections outlast a reload, unless that changes what the library was started with.
  const GrpcServer::Settings own{settings.port.max_request_bytes, settings.port.idle_timeout, tls};
  const std::string key = fmt::format("grpc:{} {} {} {}", address.text(), own.max_message_bytes,
                                      own.idle_timeout.count(), fingerprint_of(tls));
  WEIR_LET(server, wiring.retain<GrpcServer>(key, [&] {
    auto started = GrpcServer::start(own, handler_of(plan, wiring, &GrpcServerActor::handle));
    // Stopping it blocks, and an actor may be the last to let go.
    return std::shared_ptr<GrpcServer>(
        started.release(), [&pool = wiring.services().runtime.pool()](GrpcServer* unused) {
          pool.post([owned = std::unique_ptr<GrpcServer>(unused)] {});
        });
  }));
  return ActorSpec{.fingerprint = settings.fingerprint,
                   .factory = factory_of<GrpcServerActor>(settings, listener, server,
                                                          wiring.services().reactor)};
}

}  // namespace

Plugin grpc_server() {
  return {{.role = PluginRole::server,
           .name = "grpc",
           .summary = "A gRPC port for `otlp` and `skywalking` gatherers. Every pipe that takes a "
                      "method gets all that is sent to it.",
           .options = shared_server_options()},
          ServerMaker(make_grpc_server)};
}

}  // namespace weir
