#include "actors/plugins/receivers/grpc.hpp"

#include <fmt/core.h>

#include "actors/io/reactor.hpp"
#include "actors/io/socket.hpp"
#include "actors/plugins/receivers/arrivals.hpp"
#include "actors/plugins/receivers/grpc_connections.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/compression.hpp"

namespace weir {
namespace {

/// The library does not pass on whether a message is compressed. No request of these protocols can
/// begin as gzip, zlib or zstd does.
std::optional<Compression> compression_of(std::string_view message) {
  if (message.starts_with("\x28\xB5\x2F\xFD")) return Compression::zstd;
  const bool is_zlib = message.size() > 1 && message[0] == '\x78' &&
                       (0x7800 + static_cast<uint8_t>(message[1])) % 31 == 0;
  return is_zlib || message.starts_with("\x1F\x8B") ? std::optional(Compression::gzip)
                                                    : std::nullopt;
}

constexpr Duration measuring_interval = 100ms;

struct Listener {
  Descriptor socket;
  GrpcConnections connections;
};

class GrpcFront final : public GrpcHost {
 public:
  GrpcFront(Context& context, Settings settings, std::shared_ptr<Listener> listener,
            std::shared_ptr<GrpcServer> server, Reactor* reactor)
      : GrpcHost(context, std::move(settings)),
        listener_(std::move(listener)),
        server_(std::move(server)),
        reactor_(reactor) {
    for (const auto& binding : this->settings().bindings) {
      for (const GrpcEndpoint& endpoint : binding->grpc) {
        Route& route = routes_[endpoint.method];
        if (route.bindings.empty() || (endpoint.preferred && !route.endpoint.preferred))
          route.endpoint = endpoint;
        route.bindings.push_back(binding.get());
      }
    }
  }

  GrpcFront(const GrpcFront&) = delete;
  GrpcFront& operator=(const GrpcFront&) = delete;

  /// Ends the open calls, or a streaming client would notice only by losing its next message.
  ~GrpcFront() override {
    for (const auto& held : calls_) {
      if (const auto call = held.lock())
        call->finish({GrpcCode::unavailable, "interrupted by a restart"});
    }
  }

  void boot(Reply<> done) override {
    listener_->connections.forget_calls();
    measure();
    accept();
    end_stalled_calls();
    done({});
  }

  GrpcConnections& connections() override {
    measuring_.ring_by(now() + measuring_interval);
    return listener_->connections;
  }

  void handle(std::shared_ptr<GrpcServerCall> call) {
    connections().called(call->peer);
    const auto route = routes_.find(call->method);
    if (route == routes_.end()) {
      const std::string reason =
          "no pipe takes the method " + printable(call->method.substr(0, 200));
      note_refusal(call->peer, {Code::not_found, reason});
      return call->finish({GrpcCode::unimplemented, reason});
    }
    if (calls_.size() == calls_.capacity()) forget_ended_calls();
    calls_.push_back(call);
    const auto visit = std::make_shared<GrpcVisit>(*this, call, route->second.bindings);
    const Result<> allowed =
        visit->tenant().and_then([&](const auto&) { return check_room(route->second.bindings); });
    if (!allowed) return visit->refuse(allowed.error());
    if (route->second.endpoint.deferrable) {
      const auto ticket = arrivals_.expect(call, now());
      if (!ticket) return visit->refuse(ticket.error());
      visit->on_arrival(std::bind_front(&Arrivals::arrived, &arrivals_, *ticket));
    }
    route->second.endpoint.serve(visit);
  }

 private:
  struct Route {
    GrpcEndpoint endpoint;
    std::vector<const PipeBinding*> bindings;
  };

  void forget_ended_calls() {
    std::erase_if(calls_, [](const auto& call) { return call.expired(); });
    calls_.reserve(2 * calls_.size() + 64);
  }

  /// A call that never sends its message keeps the library's own idle timeout from running out.
  void end_stalled_calls() {
    const Duration patience = std::min<Duration>(settings().port.idle_timeout, 24h);
    arrivals_.end_those_before(now() - patience);
    after(patience / 2, [this] { end_stalled_calls(); });
  }

  void measure() {
    if (const size_t closed = listener_->connections.review(now()); closed > 0) {
      probe().error({Code::full, fmt::format("closed {} connections whose messages stalled while "
                                             "the node's memory (node.memory) was in use",
                                             closed)});
    }
    if (!listener_->connections.is_idle()) measuring_.ring_by(now() + measuring_interval);
  }

  void accept() {
    while (listener_->connections.has_room(settings().port.max_connections)) {
      SocketAddress peer;
      Descriptor socket(
          ::accept4(listener_->socket.get(), peer.get(), &peer.size, SOCK_NONBLOCK | SOCK_CLOEXEC));
      if (!socket && errno == EAGAIN)
        return reactor_->when(Reactor::Event::readable, listener_->socket.get(),
                              later([this] { accept(); }));
      if (!socket) break;
      listener_->connections.add(socket.get(), peer.numeric().port);
      server_->serve(std::move(socket));
    }
    after(100ms, [this] { accept(); });
  }

  std::shared_ptr<Listener> listener_;
  std::shared_ptr<GrpcServer> server_;
  Reactor* reactor_;
  std::map<std::string, Route> routes_;
  std::vector<std::weak_ptr<GrpcServerCall>> calls_;
  Arrivals arrivals_;
  Alarm measuring_{*this, [this] { measure(); }};
};

Result<ActorSpec> make_grpc_server(const ServerPlan& plan, Wiring& wiring) {
  const Address address = plan.options["listen"].address();
  WEIR_LET(settings, RequestServer::Settings::of(plan, wiring, true));
  WEIR_LET(tls, read_pem_files(plan.options));
  WEIR_LET(listener, wiring.retain<Listener>("grpc:" + address.text(), [&] {
    return listen_on(address).map([&](Descriptor socket) {
      return std::make_shared<Listener>(Listener{
          std::move(socket), GrpcConnections(wiring.services().runtime.memory().arriving)});
    });
  }));
  // Its connections outlast a reload, unless that changes what the library was started with.
  const GrpcServer::Settings own{settings.port.max_request_bytes, settings.port.idle_timeout, tls};
  const std::string key = fmt::format("grpc:{} {} {} {}", address.text(), own.max_message_bytes,
                                      own.idle_timeout.count(), fingerprint_of(tls));
  WEIR_LET(server, wiring.retain<GrpcServer>(key, [&] {
    return std::shared_ptr(GrpcServer::start(
        own, [front = server_of<GrpcFront>(plan, wiring)](std::shared_ptr<GrpcServerCall> call) {
          front.tell(&GrpcFront::handle, std::move(call));
        }));
  }));
  return ActorSpec{
      .fingerprint = settings.fingerprint,
      .factory = factory_of<GrpcFront>(settings, listener, server, wiring.services().reactor)};
}

}  // namespace

Result<std::string> GrpcVisit::tenant() const {
  return server_.route(caller_, bindings_).map([](const auto& loads) {
    return loads.front().stream.tenant;
  });
}

void GrpcVisit::read(UniqueFunction<void(GrpcMessage)> then) {
  server_.connections().await(caller_.peer);
  call_->read(server_.reply<GrpcMessage>([self = shared_from_this(), then = std::move(then)](
                                             Result<GrpcMessage> read) mutable {
    self->server_.connections().arrived(self->caller_.peer, read && *read ? (*read)->size() : 0);
    // Or it would pass for the end of the call, which is answered with success.
    if (!read) self->refuse(read.error());
    GrpcMessage message = read && !self->refused_ ? std::move(*read) : std::nullopt;
    if (self->on_arrival_) std::exchange(self->on_arrival_, {})(message ? message->size() : 0);
    const auto format = message ? compression_of(*message) : std::nullopt;
    if (!format) return then(std::move(message));
    auto inflated =
        inflate(*format, std::move(*message), self->server_.settings().port.max_request_bytes);
    if (inflated) return then(std::move(*inflated));
    const bool too_large = inflated.error().code == Code::full;
    self->end_with({too_large ? GrpcCode::resource_exhausted : GrpcCode::invalid_argument,
                    inflated.error().message + (too_large ? " (max_size)" : "")});
    then(std::nullopt);
  }));
}

void GrpcVisit::store(RequestEvents& incoming, UniqueFunction<void(bool)> then) {
  if (incoming.overflowed()) {
    end_with(
        {GrpcCode::resource_exhausted, "its events are too large together; send fewer at once"});
    return then(false);
  }
  Reply<> done = server_.reply(
      [self = shared_from_this(), then = std::move(then)](const Result<>& stored) mutable {
        const bool ours = !stored && stored.error().code != Code::denied;
        if (!stored)
          self->refuse(ours && stored.error().remedy() != Remedy::retry
                           ? Error{Code::unavailable, stored.error().message}
                           : stored.error());
        then(stored.has_value());
      });
  const Result<> room = server_.check_room(bindings_);
  room ? server_.store(caller_, bindings_, incoming, std::move(done)) : done(room);
}

void GrpcVisit::answer(std::string message) { call_->answer(std::move(message)); }

void GrpcVisit::refuse(const Error& cause) {
  if (cause.code == Code::denied)
    return end_with({call_->token.empty() ? GrpcCode::unauthenticated : GrpcCode::permission_denied,
                     cause.message});
  end_with(cause.code == Code::invalid ? GrpcStatus{GrpcCode::invalid_argument, cause.message}
                                       : GrpcStatus{GrpcCode::unavailable, cause.message, 1s});
}

void GrpcVisit::end_with(GrpcStatus status) {
  if (std::exchange(refused_, true)) return;
  server_.note_refusal(caller_.peer, {Code::invalid, status.message});
  call_->finish(std::move(status));
}

Plugin grpc_server() {
  return {{.role = PluginRole::server,
           .name = "grpc",
           .summary = "A gRPC port for `otlp` and `skywalking` gatherers. Every pipe that takes a "
                      "method gets all that is sent to it.",
           .options = shared_server_options()},
          ServerMaker(make_grpc_server)};
}

}  // namespace weir
